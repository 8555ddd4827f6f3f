/* The inner loop of conv.h, which makes a tile's outputs two channels at a time. */
#ifndef MCU_DSP_CONV_INC
#define MCU_DSP_CONV_INC

#include "conv_steps.inc"
#include "function.inc"
#include "pair.inc"
#include "requantize.inc"

.macro mcu_conv_finish pixel, correction
    mcu_pair_finish sum_a\pixel, sum_b\pixel, \correction
.endm

.macro mcu_conv_finish_nibbles pixel, side, bias
    mcu_pair_finish_nibbles sum_\side\pixel, \bias
.endm

.macro mcu_conv_requantize pixel, side
    mcu_requantize sum_\side\pixel, multiplier_\side, shifts, spare
.endm

/* Takes a pair's sums to its outputs. */
.macro mcu_conv_outputs
    .if .Lnibbles
        ldr     x0, [packed], #4
    .endif
    ldr     shifts, [packed, #4]
    ldr     multiplier_a, [packed, #8]
    ldr     multiplier_b, [packed, #12]
    ldr     spare, [packed], #16
    .if .Lnibbles
        mcu_conv_each mcu_conv_finish_nibbles, a, spare
        mcu_conv_each mcu_conv_finish_nibbles, b, x0
        ldr     output, [sp, #.Loutput]
    .else
        ldr     output, [sp, #.Loutput]
        mcu_conv_each mcu_conv_finish, spare
    .endif
    mcu_conv_each mcu_conv_requantize, a
    lsrs    shifts, shifts, #8
    mcu_conv_each mcu_conv_requantize, b
    .if .Lloads_format
        /* A blob must not say where the output ends. */
        ldr     output_end, [sp, #.Loutput_end]
    .endif
.endm

.macro mcu_conv_affine_pixel pixel, shift_a, shift_b
    mcu_pair_separate sum_a\pixel, sum_b\pixel
    mcu_linear_requantize sum_a\pixel, multiplier_a, \shift_a
    mcu_affine_requantize sum_b\pixel, multiplier_b, addend_b, \shift_b
.endm

.macro mcu_conv_affine_outputs shift_a, shift_b
    ldr     multiplier_b, [packed, #4]
    ldr     addend_b, [packed, #8]
    ldr     multiplier_a, [packed], #12
    ldr     output, [sp, #.Loutput]
    ldr     output_end, [sp, #.Loutput_end]
    mcu_conv_each mcu_conv_affine_pixel, \shift_a, \shift_b
.endm

/* Sets HI unless the group's last channel has been stored. */
.macro mcu_conv_test_end
    .if .Laffine || .Lloads_format
        cmp     output_end, output
    .else
        cmp     shifts, #255
    .endif
.endm

.macro mcu_conv_weigh pixel, offset
    mla     sum_a\pixel, sum_a\pixel, factor, \offset
    mla     sum_b\pixel, sum_b\pixel, factor, \offset
.endm

/* Describes the addition that follows: (factor * result + addend_factor * addend + offset) >> shift,
 * held between `low` and `high`. This does the part that needs no addend. */
.macro mcu_conv_start_addition factor, addend_factor, offset, shift, low, high
    .set .Laddition_shift, \shift
    .set .Laddition_low, \low
    .set .Laddition_high, \high
    mcu_constant factor, \factor
    mcu_constant spare, \offset
    mcu_conv_each mcu_conv_weigh, spare
    mcu_constant factor, \addend_factor
    ldr     addend, [sp, #.Lto_addend]
    add     addend, addend, output
.endm

/* Pixel 0 moves `output` to the next channel. */
.macro mcu_conv_store pixel, side, channel
    .if .Ladds
        ldrsb   spare, [addend, #(\pixel * .Lchannels + \channel)]
        mla     sum_\side\pixel, spare, factor, sum_\side\pixel
        ssat    sum_\side\pixel, #8, sum_\side\pixel, asr #.Laddition_shift
        .if .Laddition_low > -128
            mcu_limit sum_\side\pixel, lt, .Laddition_low
        .endif
        .if .Laddition_high < 127
            mcu_limit sum_\side\pixel, gt, .Laddition_high
        .endif
    .endif
    .if \pixel
        strb    sum_\side\pixel, [output, #(\pixel * .Lchannels)]
    .else
        strb    sum_\side\pixel, [output], #1
    .endif
.endm

/* Defines an mcu_conv_multiply_t, which makes one group's channels of 1 to 4 pixels.
 *
 * The steps are `head` in a row, and then `passes` of a loop of `copies`. A pixel has `channels`
 * channels, of which a group has `made`. For each pair `packed` has: A's start and B's, a word for
 * each tap of each step, and then both multipliers and B's addend.
 *
 * Where the shifts are 0, the layer cannot use mcu_affine_requantize. A pair then has: bias, words,
 * correction, shifts and two multipliers. Above the shifts is a bit that says whether another pair
 * follows. Nibbles come first, and then B's bias and A's. */
.macro mcu_conv_multiply symbol, pixels, slots, taps, stride, head, copies, passes, channels, \
        made, form, shift_a, shift_b, zero_point, low, high, unshifted, add_factor, \
        add_addend_factor, add_offset, add_shift, add_low, add_high
    tile        .req r0
    x0          .req r1
    packed      .req r2
    x1          .req r3
    weights_a   .req r4
    weights_b   .req r5
    sum_a0      .req r6
    sum_b0      .req r7
    sum_a1      .req r8
    sum_b1      .req r9
    sum_a2      .req r10
    sum_b2      .req r11
    sum_a3      .req r12
    sum_b3      .req lr
    /* With fewer pixels. */
    next0       .req r10
    next1       .req r11
    next_a      .req r12
    x2          .req r12
    mask        .req lr
    /* Between one pair's last step and the next pair's first. */
    multiplier_b .req r0
    addend      .req r0
    output      .req r1
    spare       .req r3
    multiplier_a .req r4
    factor      .req r4
    shifts      .req r5
    addend_b    .req r3
    output_end  .req r5
    slid0       .req r0
    slid1       .req r1
    slid2       .req r3
    slid3       .req r5
    mcu_pair_format \form
    .set .Lslides, \pixels == 4 && \taps > 1 && .Lblended
    .set .Lstart_pixel, (\pixels == 4 && \taps % 3 == 0 && \stride == 1 && .Lslides == 0) & 1
    .if .Lstart_pixel
        start_a .req r8
        start_b .req r9
    .else
        start_a .req r6
        start_b .req r7
    .endif
    bias        .req start_b
    /* On the stack. */
    .set .Ltile, 0
    .set .Loutput, 4
    .set .Lto_addend, 8
    .set .Ltile_end, 12
    .set .Loutput_end, 16
    .set .Lloop_cursor, 20

    .set .Lpixels, \pixels
    .set .Lstep_bytes, 4 * \slots
    .set .Ltaps, \taps
    .set .Lstride, \stride
    .set .Lfirst_tap, \taps / \stride * \stride - 1
    .set .Lchannels, \channels
    .set .Lstarted_a, 0
    .set .Lstarted_b, 0
    .set .Lsecond, 0
    .set .Ladds, 0
    .set .Laffine, \shift_a > 0
    .set .Lcursor, .Ltile
    .set .Lhas_cursor, 0
    .set .Lstep_offset, 0
    mcu_output_format \zero_point, \low, \high, \unshifted

    mcu_function \symbol
    mcu_save r4, r5, r6, r7, r8, r9, r10, r11, lr
    subs    r3, r3, output
    mcu_add r4, tile, ((\head + \copies * \passes) * .Lstep_bytes), r4
    .if .Laffine || .Lloads_format
        mcu_add r5, output, \made, r5
    .endif
    mcu_spill r0, r1, r3, r4, r5, r6
    .if .Lnibbles && \pixels < 4
        mov     mask, #.Lnibble_mask
    .endif
1:
    .if .Lslides == 0
        ldr     tile, [sp, #.Ltile]
    .endif
    .if .Laffine
        ldr     start_a, [packed], #4
        ldr     start_b, [packed], #4
    .elseif .Lnibbles == 0
        ldr     bias, [packed], #4
    .endif
    .if \head
        mcu_conv_steps \head
    .else
        mcu_conv_each mcu_conv_start_sum, a
        mcu_conv_each mcu_conv_start_sum, b
    .endif
    .if \passes && .Lslides
        mcu_conv_in_slot (.Lfirst_tap / \stride), mcu_conv_sliding_loop, \copies
    .elseif \passes
2:
        mcu_conv_steps \copies
        ldr     x0, [sp, #.Ltile_end]
        cmp     tile, x0
        bne     2b
    .endif

    .if .Laffine
        mcu_conv_affine_outputs \shift_a, \shift_b
    .else
        mcu_conv_outputs
    .endif
    .ifnb \add_factor
        .set .Ladds, 1
        mcu_conv_start_addition \add_factor, \add_addend_factor, \add_offset, \add_shift, \
            \add_low, \add_high
    .endif

    mcu_conv_each mcu_conv_store, a, 0
    .if \made & 1
        mcu_conv_test_end
        bls     3f
    .endif
    mcu_conv_each mcu_conv_store, b, 1
    str     output, [sp, #.Loutput]
    mcu_conv_test_end
    bhi     1b
3:
    mcu_release 24
    pop     {r4-r11, pc}
    mcu_end_function \symbol, tile, x0, x1, x2, packed, weights_a, weights_b, next0, next1, \
        mask, next_a, multiplier_a, multiplier_b, addend, addend_b, output, output_end, spare, \
        factor, shifts, bias, start_a, start_b, slid0, slid1, slid2, slid3, sum_a0, sum_b0, \
        sum_a1, sum_b1, sum_a2, sum_b2, sum_a3, sum_b3
.endm

#endif
