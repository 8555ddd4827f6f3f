/* The products of conv.inc.
 *
 * A tile holds inputs as int16. It is a list of steps, and a step is one word for each slot, with
 * two inputs in it. A slot is either a pixel's whole window, or one column that `taps` adjacent
 * windows share: pixel p then finds tap t in slot p * stride + t. Taps go from last to first, and
 * with a stride of 2 the odd ones go before the even. */
#ifndef MCU_DSP_CONV_STEPS_INC
#define MCU_DSP_CONV_STEPS_INC

#include "pair.inc"

/* Slot 0 is always the last that a step loads, so that it can move on to the next. */
.macro mcu_conv_load x, slot
    .if \slot
        ldr     \x, [tile, #(4 * (\slot))]
    .else
        ldr     \x, [tile], #.Lstep_bytes
    .endif
.endm

/* The first products add to a start or a bias, which is in the sum that they write last. */
.macro mcu_conv_product side, pixel, x, weights=weights_b
    .if .Lstarted_\side & (1 << \pixel)
        smlad   sum_\side\pixel, \x, \weights, sum_\side\pixel
    .elseif .Laffine
        smlad   sum_\side\pixel, \x, \weights, start_\side
    .elseif .Lnibbles
        smuad   sum_\side\pixel, \x, \weights
    .else
        smlad   sum_\side\pixel, \x, \weights, bias
    .endif
    .set .Lstarted_\side, .Lstarted_\side | (1 << \pixel)
.endm

.macro mcu_conv_accumulate pixel, x, a=weights_a
    mcu_conv_product a, \pixel, \x, \a
    mcu_conv_product b, \pixel, \x
.endm

/* .Lsecond says that the word of nibbles in `weights_a` has served one tap, and has one left. */
.macro mcu_conv_open_tap
    .if .Lsecond == 0
        ldr     weights_a, [packed], #4
    .endif
.endm

.macro mcu_conv_close_tap
    .set .Ltap, .Ltap - .Lstride
    .if .Ltap < 0
        .set .Ltap, (.Ltaps - 1) & ~1
    .endif
    .set .Lsecond, .Lnibbles && .Lsecond == 0
.endm

.macro mcu_conv_two_products side, pixel0, pixel1
    mcu_conv_product \side, \pixel0, x0
    mcu_conv_product \side, \pixel1, x1
.endm

/* One tap of four pixels, two at a time. The first two may still be there from the tap before. */
.macro mcu_conv_tap_of_four is_loaded, first0, first1, second0, second1
    mcu_conv_open_tap
    .if \is_loaded == 0
        mcu_conv_load x0, (.Ltap + .Lstride * \first0)
        mcu_conv_load x1, (.Ltap + .Lstride * \first1)
    .endif
    .if .Lnibbles && .Lsecond == 0
        /* The word must last, which leaves one register for both channels' weights. */
        mcu_pair_nibble weights_b, weights_a, 0
        mcu_conv_two_products a, \first0, \first1
        mcu_pair_nibble weights_b, weights_a, 2
        mcu_conv_two_products b, \first0, \first1
        mcu_conv_load x0, (.Ltap + .Lstride * \second0)
        mcu_conv_load x1, (.Ltap + .Lstride * \second1)
        mcu_conv_two_products b, \second0, \second1
        mcu_pair_nibble weights_b, weights_a, 0
        mcu_conv_two_products a, \second0, \second1
    .else
        .if .Lnibbles
            mcu_pair_last_nibbles weights_a, weights_b
        .else
            mcu_pair_unpack weights_a, weights_b
        .endif
        mcu_conv_accumulate \first0, x0
        mcu_conv_accumulate \first1, x1
        mcu_conv_load x0, (.Ltap + .Lstride * \second0)
        mcu_conv_load x1, (.Ltap + .Lstride * \second1)
        mcu_conv_accumulate \second0, x0
        mcu_conv_accumulate \second1, x1
    .endif
    mcu_conv_close_tap
.endm

/* Taps go in threes, within which each leaves two slots loaded for the next. */
.macro mcu_conv_taps_of_four
    .if .Ltaps % 3 == 1
        mcu_conv_tap_of_four 0, 2, 1, 3, 0
    .elseif .Ltaps % 3 == 2
        mcu_conv_tap_of_four 0, 3, 2, 1, 0
        mcu_conv_tap_of_four 1, 2, 1, 3, 0
    .endif
    .rept .Ltaps / 3
        mcu_conv_tap_of_four 0, 3, 0, 2, 1
        mcu_conv_tap_of_four 1, 3, 2, 1, 0
        mcu_conv_tap_of_four 1, 2, 1, 3, 0
    .endr
.endm

/* Runs the macro `body` with the register that holds a slot while it slides, and `arguments`. */
.macro mcu_conv_in_slot slot, body, arguments:vararg
    .irp number, 0, 1, 2, 3
        .if (\slot) % 4 == \number
            \body   slid\number, \arguments
        .endif
    .endr
.endm

/* The register of the last slot loaded points to the tile until then. */
.macro mcu_conv_slide_in to, unused
    .if .Lhas_cursor == 0
        ldr     \to, [sp, #.Lcursor]
    .endif
    .set .Lhas_cursor, 0
    ldr     weights_a, [packed], #4
    .if .Ltap + .Lstride >= .Ltaps
        .irp pixel, 3, 2, 1
            mcu_conv_in_slot (.Ltap / .Lstride + \pixel), mcu_conv_slid_load, \to, \pixel
        .endr
    .endif
    mcu_conv_slid_load \to, \to, 0
.endm

.macro mcu_conv_slid_load to, from, pixel
    ldr     \to, [\from, #(.Lstep_offset + 4 * (.Ltap + .Lstride * \pixel))]
.endm

.macro mcu_conv_slid_product x, side, pixel
    mcu_conv_product \side, \pixel, \x, weights_a
.endm

/* Four pixels that share slots keep all four inputs in registers, and load one more for each tap.
 * That takes the registers of the tile's pointer and of B's weights, unpacked in place. */
.macro mcu_conv_sliding_taps
    .rept .Ltaps
        mcu_conv_in_slot (.Ltap / .Lstride), mcu_conv_slide_in
        .irp pixel, 3, 2, 1, 0
            mcu_conv_in_slot (.Ltap / .Lstride + \pixel), mcu_conv_slid_product, a, \pixel
        .endr
        sxtb16  weights_a, weights_a
        .irp pixel, 3, 2, 1, 0
            mcu_conv_in_slot (.Ltap / .Lstride + \pixel), mcu_conv_slid_product, b, \pixel
        .endr
        mcu_conv_close_tap
    .endr
    .set .Lstep_offset, .Lstep_offset + .Lstep_bytes
.endm

/* The loop of a function that slides. `cursor` is the register that its first tap loads last. */
.macro mcu_conv_sliding_loop cursor, copies
    ldr     \cursor, [sp, #.Ltile]
    .if .Lstep_offset
        add     \cursor, \cursor, #.Lstep_offset
    .endif
    .set .Lcursor, .Lloop_cursor
    .set .Lstep_offset, 0
    .set .Lhas_cursor, 1
.Lpass\@:
    str     \cursor, [sp, #.Lcursor]
    mcu_conv_steps \copies
    ldr     \cursor, [sp, #.Lcursor]
    ldr     weights_a, [sp, #.Ltile_end]
    add     \cursor, \cursor, #.Lstep_offset
    cmp     \cursor, weights_a
    bne     .Lpass\@
.endm

.macro mcu_conv_start_sum pixel, side
    .if .Lnibbles && .Laffine == 0
        mov     sum_\side\pixel, #0
    .elseif .Laffine == 0
        mov     sum_\side\pixel, bias
    .elseif \pixel != .Lstart_pixel
        mov     sum_\side\pixel, start_\side
    .endif
    .set .Lstarted_\side, .Lstarted_\side | (1 << \pixel)
.endm

.macro mcu_conv_own_product pixel, side, weights
    mcu_conv_product \side, \pixel, x\pixel, \weights
.endm

.macro mcu_conv_tap_of_few
    mcu_conv_open_tap
    .irp pixel, 2, 1, 0
        .if \pixel < .Lpixels
            mcu_conv_load x\pixel, (.Ltap + .Lstride * \pixel)
        .endif
    .endr
    .if .Lnibbles
        mcu_pair_nibble weights_b, weights_a, (.Lsecond & 1), mask
        mcu_conv_each mcu_conv_own_product, a, weights_b
        mcu_pair_nibble weights_b, weights_a, ((.Lsecond & 1) + 2), mask
    .else
        mcu_pair_unpack weights_a, weights_b
        mcu_conv_each mcu_conv_own_product, a, weights_a
    .endif
    mcu_conv_each mcu_conv_own_product, b, weights_b
    mcu_conv_close_tap
.endm

/* One or two pixels leave registers for two steps, whose loads then pipeline together. */
.macro mcu_conv_two_steps
    ldr     next_a, [packed, #4]
    ldr     weights_a, [packed], #8
    .if .Lpixels == 2
        mcu_conv_load x1, 1
    .endif
    mcu_conv_load x0, 0
    .if .Lpixels == 2
        mcu_conv_load next1, 1
    .endif
    mcu_conv_load next0, 0
    mcu_pair_unpack weights_a, weights_b
    .if .Lpixels == 2
        mcu_conv_accumulate 1, x1
    .endif
    mcu_conv_accumulate 0, x0
    mcu_pair_unpack next_a, weights_b
    .if .Lpixels == 2
        mcu_conv_accumulate 1, next1, next_a
    .endif
    mcu_conv_accumulate 0, next0, next_a
.endm

.macro mcu_conv_steps count
    .set .Lsingles, \count
    .if .Lpixels <= 2 && .Ltaps == 1 && .Lnibbles == 0
        .rept \count / 2
            mcu_conv_two_steps
        .endr
        .set .Lsingles, \count & 1
    .endif
    .rept .Lsingles
        .set .Ltap, .Lfirst_tap
        .if .Lslides
            mcu_conv_sliding_taps
        .elseif .Lpixels == 4 && .Lstride > 1
            .rept .Ltaps
                mcu_conv_tap_of_four 0, 2, 1, 3, 0
            .endr
        .elseif .Lpixels == 4
            mcu_conv_taps_of_four
        .else
            .rept .Ltaps
                mcu_conv_tap_of_few
            .endr
        .endif
    .endr
.endm

/* Runs the macro `body` with each pixel's number, down to 0, and then `arguments`. */
.macro mcu_conv_each body, arguments:vararg
    .irp pixel, 3, 2, 1, 0
        .if \pixel < .Lpixels
            \body \pixel, \arguments
        .endif
    .endr
.endm

#endif
