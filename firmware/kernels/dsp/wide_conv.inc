/* The products of wide_conv.h. A lane of the tile is one pixel's window, as a plain int16 array. */
#ifndef MCU_DSP_WIDE_CONV_INC
#define MCU_DSP_WIDE_CONV_INC

#include "wide_output.inc"

.macro mcu_wide_total_step
    ldr     x0, [tile], #4
    smlad   sum0, x0, word0, sum0
.endm

/* Stores the negated sum of a lane's inputs, which the weights' zero points multiply. */
.macro mcu_wide_total lane, lane_offset, length
    .if \lane
        addw    tile, tile, #\lane_offset
    .endif
    mcu_add end, tile, (\length / 2 * 4), end
    mov     word0, #-1
    movs    sum0, #0
    mcu_repeat (\length / 2), 4, mcu_wide_total_step, mcu_matrix_compare
    .if \length & 1
        ldrsh   x0, [tile]
        subs    sum0, sum0, x0
    .endif
    str     sum0, [sp, #(.Lwide_totals + 4 * \lane)]
    ldr     tile, [sp, #.Lwide_tile]
.endm

.macro mcu_wide_long_step
    .if .Llanes == 2
        ldr     x1, [tile, #.Llane_offset]
    .endif
    ldr     x0, [tile], #4
    ldr     word0, [packed], #4
    .if .Lweight_bytes == 2
        ldr     word1, [packed], #4
    .else
        mcu_pair_unpack word0, word1
    .endif
    smlald  sum0, sum1, x0, word0
    smlald  sum2, sum3, x0, word1
    .if .Llanes == 2
        smlald  next0, next1, x1, word0
        smlald  next2, next3, x1, word1
    .endif
.endm

/* Defines an mcu_wide_multiply_t for windows of `length` inputs.
 *
 * Sums of one word are made four channels at a time, from biased rows as matrix.inc describes. Long
 * ones are made two at a time, and a step of `packed` is a word for each, or an unblended pair. */
.macro mcu_wide_multiply symbol, lanes, lane_offset, length, weight_bytes, blended, sum_type, \
        channels, element_bytes, has_offset, zero_point, low, high
    mcu_wide_format \sum_type, \channels, \element_bytes, \has_offset, \zero_point, \low, \high
    .set .Llanes, \lanes
    .set .Llane_offset, \lane_offset
    .set .Lweight_bytes, \weight_bytes
    .set .Lblended, \blended
    .if .Lsums == .Llong_sums
        .set .Lwide_steps, (\length + 1) / 2
    .else
        .set .Lwide_steps, (\length + 3) / 4 * 2
    .endif

    mcu_wide_function \symbol, (4 * .Lwide_steps)
    .irp lane, 0, 1
        .if .Loffset && \lane < \lanes
            mcu_wide_total \lane, \lane_offset, \length
        .endif
    .endr
1:
    .if .Lsums == .Llong_sums
        .irp index, 0, 1, 2, 3
            mov     sum\index, #0
            .if \lanes == 2
                mov     next\index, #0
            .endif
        .endr
        mcu_repeat .Lwide_steps, 8, mcu_wide_long_step, mcu_wide_compare
    .elseif \lanes == 2
        mcu_matrix_rows_twice \length, \lane_offset, 4, 8, mcu_wide_compare
    .else
        mcu_matrix_rows \length, 1, 4
    .endif
    mcu_end_wide_function \symbol, \lanes
.endm

#endif
