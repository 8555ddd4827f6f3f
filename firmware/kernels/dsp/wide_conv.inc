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
        addw    tile, tile, #(\lane * \lane_offset)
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
    .if .Lweight_bits == 16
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

.macro mcu_wide_load_lane to, lane
    .if \lane == 0
        ldr     \to, [tile], #4
    .elseif \lane < .Llanes
        ldr     \to, [tile, #(\lane * .Llane_offset)]
    .endif
.endm

/* In the first step every lane starts from the biases, which lane 0 holds until it comes last. */
.macro mcu_wide_lane_products inputs, lane, is_first
    .if \lane < .Llanes && \is_first
        smlad   sum\lane, \inputs, word0, sum0
        smlad   next\lane, \inputs, word1, next0
    .elseif \lane < .Llanes
        smlad   sum\lane, \inputs, word0, sum\lane
        smlad   next\lane, \inputs, word1, next\lane
    .endif
.endm

/* Two inputs of each lane, for two channels. A word of int4 weights serves two steps: the first
 * takes the tops of its bytes, where they are 16 times too large, and the second the bottoms. */
.macro mcu_wide_pair_step is_first=0, is_odd=0
    .if .Lweight_bits == 4 && \is_odd == 0
        ldr     word0, [packed]
    .else
        ldr     word0, [packed], #4
    .endif
    .if .Llanes > 2
        mcu_wide_load_lane x1, 3
        mcu_wide_load_lane x0, 2
    .else
        mcu_wide_load_lane x1, 1
        mcu_wide_load_lane x0, 0
    .endif
    .if .Lweight_bits == 4
        .if \is_odd
            lsls    word0, word0, #4
        .endif
        and     word0, word0, #0xf0f0f0f0
    .endif
    sxtb16  word1, word0
    sxtb16  word0, word0, ror #8
    .if .Llanes > 2
        mcu_wide_lane_products x1, 3, \is_first
        mcu_wide_lane_products x0, 2, \is_first
        mcu_wide_load_lane x1, 1
        mcu_wide_load_lane x0, 0
    .endif
    mcu_wide_lane_products x1, 1, \is_first
    mcu_wide_lane_products x0, 0, \is_first
.endm

.macro mcu_wide_nibble_steps is_first=0
    mcu_wide_pair_step \is_first, 0
    mcu_wide_pair_step 0, 1
.endm

/* The first channel's sums go to sum0 and on, a lane each, and the second's to next0 and on. */
.macro mcu_wide_pair
    ldr     sum0, [packed], #4
    ldr     next0, [packed], #4
    .if .Lweight_bits == 4
        mcu_wide_nibble_steps 1
        mcu_repeat (.Lwide_steps/2-1), 5, mcu_wide_nibble_steps, mcu_wide_compare
        .irp lane, 0, 1, 2, 3
            .if \lane < .Llanes
                asr     sum\lane, sum\lane, #4
                asr     next\lane, next\lane, #4
            .endif
        .endr
    .else
        mcu_wide_pair_step 1
        mcu_repeat (.Lwide_steps-1), 11, mcu_wide_pair_step, mcu_wide_compare
    .endif
.endm

/* Defines an mcu_wide_multiply_t for windows of `length` inputs, which makes `group` channels at a
 * time.
 *
 * A group of four has one lane, and biased rows as matrix.inc describes. In a group of two, a step of
 * `packed` is an unblended pair, or a word for each channel if weights have 16 bits. Sums of one word
 * then have up to four lanes, and two biases before the steps. Long ones have up to two lanes. */
.macro mcu_wide_multiply symbol, lanes, lane_offset, group, length, weight_bits, blended, \
        sum_type, channels, element_bytes, has_offset, zero_point, low, high
    mcu_wide_format \sum_type, \channels, \element_bytes, \has_offset, \zero_point, \low, \high
    .set .Llanes, \lanes
    .set .Llane_offset, \lane_offset
    .set .Lweight_bits, \weight_bits
    .set .Lblended, \blended
    .if \group == 2 && \weight_bits > 4
        .set .Lwide_steps, (\length + 1) / 2
    .else
        .set .Lwide_steps, (\length + 3) / 4 * 2
    .endif

    mcu_wide_function \symbol, (4 * .Lwide_steps)
    .irp lane, 0, 1, 2, 3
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
    .elseif \group == 2
        mcu_wide_pair
    .else
        mcu_matrix_rows \length, 1, 4
    .endif
    mcu_end_wide_function \symbol, \lanes, \group
.endm

#endif
