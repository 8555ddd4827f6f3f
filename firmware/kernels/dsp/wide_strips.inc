/* The loops of wide_strips.h. One channel's sums for a strip of up to six pixels stay in registers,
 * and each input is loaded once for up to four taps. Inputs that are padding get no instructions.
 *
 * For each channel `packed` has its bias, a word for every four taps of each line, and its scale. */
#ifndef MCU_DSP_WIDE_STRIPS_INC
#define MCU_DSP_WIDE_STRIPS_INC

#include "wide_output.inc"

/* On the stack. */
.set .Lstrips_left, 0
.set .Lstrips_output, 4
.set .Lstrips_packed, 8
.set .Lstrips_lines, 12
.set .Lstrips_output_end, 16

/* word0 holds the even taps, and word1 the odd ones. */
.macro mcu_strip_product sum, input, tap
    .if \tap == 0
        smlabb  \sum, \input, word0, \sum
    .elseif \tap == 1
        smlabb  \sum, \input, word1, \sum
    .elseif \tap == 2
        smlabt  \sum, \input, word0, \sum
    .else
        smlabt  \sum, \input, word1, \sum
    .endif
.endm

/* Counts in .Luses the sums that a column feeds through the taps held. Given the register that
 * holds its input, it also adds the products. */
.macro mcu_strip_spread column, input
    .set .Luses, 0
    .set .Lpixel, 0
    .irp sum, sum0, sum1, sum2, sum3, next0, next1
        .set .Lapart, \column - .Lpixel * .Lstride
        .set .Lk, .Lapart / .Ldilation - .Ltap
        .if .Lpixel < .Lpixels && .Lk >= 0 && .Lk < .Lheld && (.Lk + .Ltap) * .Ldilation == .Lapart
            .set .Luses, .Luses + 1
            .ifnb \input
                mcu_strip_product \sum, \input, .Lk
            .endif
        .endif
        .set .Lpixel, .Lpixel + 1
    .endr
.endm

/* Takes the columns in twos, since a load that follows another is quicker. */
.macro mcu_strip_taps
    ldr     word0, [packed, #(.Ltap - .Lline_bytes)]
    .if .Lheld > 1
        sxtb16  word1, word0, ror #8
    .endif
    sxtb16  word0, word0
    .set .Lwaiting, -1
    .set .Lcolumn, .Ltap * .Ldilation
    .rept (.Lpixels - 1) * .Lstride + (.Lheld - 1) * .Ldilation + 1
        mcu_strip_spread .Lcolumn
        .if .Luses && .Lorigin + .Lcolumn >= 0 && .Lorigin + .Lcolumn < .Lwidth
            .if .Lwaiting < 0
                ldrsh   x0, [tile, #(2 * .Lchannels * .Lcolumn)]
                .set .Lwaiting, .Lcolumn
            .else
                ldrsh   x1, [tile, #(2 * .Lchannels * .Lcolumn)]
                mcu_strip_spread .Lwaiting, x0
                mcu_strip_spread .Lcolumn, x1
                .set .Lwaiting, -1
            .endif
        .endif
        .set .Lcolumn, .Lcolumn + 1
    .endr
    .if .Lwaiting >= 0
        mcu_strip_spread .Lwaiting, x0
    .endif
.endm

.macro mcu_strip_line
    ldr     tile, [line], #4
    adds    packed, packed, #.Lline_bytes
    cmp     tile, #0
    blt     .Lpadding\@
    add     tile, base, tile, lsl #1
    .set .Ltap, 0
    .rept .Lline_bytes / 4
        .set .Lheld, .Ltaps - .Ltap
        .if .Lheld > 4
            .set .Lheld, 4
        .endif
        mcu_strip_taps
        .set .Ltap, .Ltap + 4
    .endr
.Lpadding\@:
.endm

.macro mcu_strip_compare
    ldr     x0, [line]
    cmn     x0, #2                          /* MCU_LINE_END */
.endm

/* Makes `strips` strips, in which the same inputs are padding as in the one at .Lorigin. */
.macro mcu_strip_run strips
    .if \strips > 1
        mcu_constant x1, \strips
.Lstrip\@:
        str     x1, [sp, #.Lstrips_left]
    .endif
    ldr     packed, [sp, #.Lstrips_packed]
    mcu_add x1, x0, (2*.Lchannels), x1
    str     x1, [sp, #.Lstrips_output_end]
.Lchannel\@:
    str     x0, [sp, #.Lstrips_output]
    ldr     line, [sp, #.Lstrips_lines]
    ldr     sum0, [packed], #4
    .set .Lpixel, 1
    .irp sum, sum1, sum2, sum3, next0, next1
        .if .Lpixel < .Lpixels
            mov     \sum, sum0
        .endif
        .set .Lpixel, .Lpixel + 1
    .endr
    mcu_repeat .Llines, .Lunrolled_lines, mcu_strip_line, mcu_strip_compare
    ldr     x0, [sp, #.Lstrips_output]
    mcu_wide_word_channel .Lpixels, sum0, sum1, sum2, sum3, next0, next1
    ldr     x1, [sp, #.Lstrips_output_end]
    add     base, base, #2
    cmp     x0, x1
    bne     .Lchannel\@

    mcu_add x0, x0, (2*.Lchannels*(.Lpixels-1)), x1
    mcu_add base, base, (2*.Lchannels*(.Lpixels*.Lstride-1)), x1
    .if \strips > 1
        ldr     x1, [sp, #.Lstrips_left]
        subs    x1, x1, #1
        bne     .Lstrip\@
    .endif
.endm

/* Defines an mcu_wide_strip_row_t. `width` to `padding` are the horizontal axis, and `lines` counts
 * vertical taps. `runs` counts the strips that share code, from left to right. */
.macro mcu_wide_strips symbol, pixels, width, outputs_wide, taps, stride, dilation, padding, \
        lines, sum_type, channels, element_bytes, has_offset, zero_point, low, high, runs
    line    .req r12
    base    .req lr     /* of the strip's first input in this channel, less its line's start */
    mcu_wide_format \sum_type, \channels, \element_bytes, \has_offset, \zero_point, \low, \high
    .set .Lwidth, \width
    .set .Ltaps, \taps
    .set .Lstride, \stride
    .set .Ldilation, \dilation
    .set .Llines, \lines
    .set .Lline_bytes, (\taps + 3) / 4 * 4
    .set .Lunrolled_lines, 1
    .if \taps <= 3
        .set .Lunrolled_lines, 3
    .endif

    mcu_matrix_function \symbol
    mcu_save r4, r5, r6, r7, r8, r9, r10, r11, lr
    mcu_spill r0, r1, r2, r3, r4
    mcu_add base, r0, (-2*\channels*(\padding)), r3
    .set .Ldone, 0
    .irp strips, \runs
        .set .Lpixels, \outputs_wide - .Ldone
        .if .Lpixels > \pixels
            .set .Lpixels, \pixels
        .endif
        .set .Lorigin, .Ldone * \stride - (\padding)
        mcu_strip_run \strips
        .set .Ldone, .Ldone + \strips * .Lpixels
    .endr
    mcu_release 20
    pop     {r4-r11, pc}
    mcu_end_matrix_function \symbol
    mcu_unreq line, base
.endm

#endif
