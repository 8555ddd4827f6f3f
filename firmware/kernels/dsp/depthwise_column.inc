/* The inner loops of depthwise_column.h. Each weight read from flash feeds up to four pixels. */
#ifndef MCU_DSP_DEPTHWISE_COLUMN_INC
#define MCU_DSP_DEPTHWISE_COLUMN_INC

#include "function.inc"
#include "requantize.inc"
#include "taps.inc"

/* Loads this channel of the next few listed inputs. */
.macro mcu_column_load registers:vararg
    .irp x, \registers
        ldr     \x, [list], #4
    .endr
    .irp x, \registers
        ldrsb   \x, [\x, channel]
    .endr
.endm

.macro mcu_column_weights
    mcu_taps_load taps23, packed
    mcu_taps_unpack taps23, taps01
.endm

/* One tap, for pixels that share no inputs. `half` is b or t. */
.macro mcu_column_tap weights, half
    .if .Lpixels == 1
        mcu_column_load x0
    .else
        mcu_column_load x0, x1, x2, x3
    .endif
    .irp pixel, 0, 1, 2, 3
        .if \pixel < .Lpixels
            smlab\half sum\pixel, x\pixel, \weights, sum\pixel
        .endif
    .endr
.endm

/* Two taps. When sliding, a register holds an input in its low half and the one above in its high
 * half. `a` and `b` have the first two pixels' inputs already, and `c` and `d` get the others'. */
.macro mcu_column_two_taps weights, a, b, c, d
    .if .Lslides
        mcu_column_load \c, \d
        pkhbt   \c, \c, \b, lsl #16
        pkhbt   \d, \d, \c, lsl #16
        smladx  sum0, \a, \weights, sum0
        smladx  sum1, \b, \weights, sum1
        smladx  sum2, \c, \weights, sum2
        smladx  sum3, \d, \weights, sum3
    .else
        mcu_column_tap \weights, b
        mcu_column_tap \weights, t
    .endif
.endm

.macro mcu_column_last_tap weights, a, b, c
    .if .Lslides
        mcu_column_load \c
        smlatb  sum0, \a, \weights, sum0
        smlabb  sum1, \a, \weights, sum1
        smlabb  sum2, \b, \weights, sum2
        smlabb  sum3, \c, \weights, sum3
    .else
        mcu_column_tap \weights, b
    .endif
.endm

.macro mcu_column_four_taps
    .if .Lpixels == 1
        mcu_column_load x0, x1, x2, x3
        mcu_column_weights
        smlabb  sum0, x0, taps01, sum0
        smlabt  sum0, x1, taps01, sum0
        smlabb  sum0, x2, taps23, sum0
        smlabt  sum0, x3, taps23, sum0
    .else
        mcu_column_weights
        mcu_column_two_taps taps01, x0, x1, x2, x3
        mcu_column_two_taps taps23, x2, x3, x0, x1
    .endif
.endm

.macro mcu_column_compare
    cmp     list, fours_end
.endm

/* Defines an mcu_depthwise_column_t for one pixel or four. `slides` says that the four are listed
 * as one run of inputs.
 *
 * For each channel, from the last to the first, `packed` has: bias, words of taps 0, 2, 1 and 3,
 * multiplier. The shift is the top byte of the last of those words. taps.inc describes nibbles. */
.macro mcu_depthwise_column symbol, pixels, slides, taps, shift_bytes, zero_point, low, high, \
        unshifted
    list        .req r0
    packed      .req r1
    channel     .req r2
    fours_end   .req r3
    x0          .req r4
    x1          .req r5
    x2          .req r6
    x3          .req r7
    sum0        .req r8
    sum1        .req r9
    sum2        .req r10
    sum3        .req r11
    taps01      .req r12
    taps23      .req lr
    /* After a channel's last tap. */
    multiplier  .req r12
    shift       .req lr

    .set .Lpixels, \pixels
    .set .Lslides, \slides
    .set .Llead_bytes, 12 * \slides
    .set .Ltap_bytes, 4 * \pixels - .Llead_bytes
    mcu_taps_format \shift_bytes
    mcu_output_format \zero_point, \low, \high, \unshifted

    mcu_function \symbol
    mcu_save r4, r5, r6, r7, r8, r9, r10, r11, lr
    mcu_add fours_end, list, (.Llead_bytes + (\taps & ~3) * .Ltap_bytes), x0
    subs    channel, channel, #1
.Lchannel\@:
    ldr     sum0, [packed], #4
    .if \slides
        mcu_column_load x2, x0, x1
        pkhbt   x0, x0, x2, lsl #16
        pkhbt   x1, x1, x0, lsl #16
    .endif
    .if \pixels > 1
        mov     sum1, sum0
        mov     sum2, sum0
        mov     sum3, sum0
    .endif

    mcu_repeat (\taps / 4), (1 + \slides), mcu_column_four_taps, mcu_column_compare
    .if (\taps & 3) || \shift_bytes == 0
        mcu_column_weights
    .endif
    .if \taps & 2
        mcu_column_two_taps taps01, x0, x1, x2, x3
    .endif
    .if (\taps & 3) == 1
        mcu_column_last_tap taps01, x0, x1, x2
    .elseif (\taps & 3) == 3
        mcu_column_last_tap taps23, x2, x3, x0
    .endif

    .if \shift_bytes
        ldrb    shift, [packed], #\shift_bytes
    .endif
    ldr     multiplier, [packed], #4
    .irp pixel, 0, 1, 2, 3
        .if \pixel < \pixels
            ldr     x\pixel, [list, #(4 * \pixel)]
        .endif
    .endr
    .if \shift_bytes == 0
        lsr     shift, shift, #16
    .endif
    .irp pixel, 3, 2, 1, 0
        .if \pixel < \pixels
            mcu_requantize sum\pixel, multiplier, shift, list
            strb    sum\pixel, [x\pixel, channel]
        .endif
    .endr
    mcu_add list, fours_end, (-.Llead_bytes - (\taps & ~3) * .Ltap_bytes), x0
    subs    channel, channel, #1
    bpl     .Lchannel\@
    pop     {r4-r11, pc}
    mcu_end_function \symbol, list, packed, channel, fours_end, x0, x1, x2, x3, sum0, sum1, sum2, \
        sum3, taps01, taps23, multiplier, shift
.endm

#endif
