/* The inner loop of dense.h. Inputs are unpacked as they are read, so there is no scratch. */
#ifndef MCU_DSP_DENSE_INC
#define MCU_DSP_DENSE_INC

#include "function.inc"
#include "pair.inc"
#include "requantize.inc"

.macro mcu_dense_pair sum_a, sum_b, inputs, word
    .if .Lblended
        smlad   \sum_a, \inputs, \word, \sum_a
        sxtb16  \word, \word
        smlad   \sum_b, \inputs, \word, \sum_b
    .else
        mcu_pair_unpack \word, spare
        smlad   \sum_a, \inputs, \word, \sum_a
        smlad   \sum_b, \inputs, spare, \sum_b
    .endif
.endm

.macro mcu_dense_nibble sum, inputs, word, place
    mcu_pair_nibble spare, \word, \place, mask
    smlad   \sum, \inputs, spare, \sum
.endm

.macro mcu_dense_nibbles sum_a, sum_b, word
    .if .Ldeep
        /* Each masking leaves a pair of bytes, and serves both channels. */
        and     word2, mask, \word
        mcu_dense_pair \sum_a, \sum_b, even, word2
        and     word2, mask, \word, lsl #4
        mcu_dense_pair \sum_a, \sum_b, odd, word2
    .else
        mcu_dense_nibble \sum_a, even, \word, 0
        mcu_dense_nibble \sum_a, odd, \word, 1
        mcu_dense_nibble \sum_b, even, \word, 2
        mcu_dense_nibble \sum_b, odd, \word, 3
    .endif
.endm

/* Adds the four inputs in `odd` to the sums of four channels. */
.macro mcu_dense_accumulate
    ldr     word1, [packed, #4]
    .if .Lnibbles
        ldr     word0, [packed], #8
    .else
        ldr     word2, [packed, #8]
        ldr     word3, [packed, #12]
        ldr     word0, [packed], #16
    .endif
    sxtb16  even, odd
    sxtb16  odd, odd, ror #8
    .if .Lnibbles
        mcu_dense_nibbles sum0, sum1, word0
        mcu_dense_nibbles sum2, sum3, word1
    .else
        mcu_dense_pair sum0, sum1, even, word0
        mcu_dense_pair sum2, sum3, even, word1
        mcu_dense_pair sum0, sum1, odd, word2
        mcu_dense_pair sum2, sum3, odd, word3
    .endif
.endm

.macro mcu_dense_four
    ldr     odd, [input], #4
    mcu_dense_accumulate
.endm

.macro mcu_dense_load words:vararg
    .irp word, \words
        ldr     \word, [packed], #4
    .endr
.endm

/* Adds eight inputs to the sums of eight channels, which halves the work on inputs. That leaves
 * four registers, and each is loaded as soon as it is free, so that loads pipeline. */
.macro mcu_dense_eight
    ldr     odd, [input], #4
    mcu_dense_load word0, word1
    sxtb16  even, odd
    sxtb16  odd, odd, ror #8
    mcu_dense_pair sum0, sum1, even, word0
    mcu_dense_pair sum2, sum3, even, word1
    mcu_dense_load word0, word1
    mcu_dense_pair sum4, sum5, even, word0
    mcu_dense_pair sum6, sum7, even, word1
    mcu_dense_load word0, word1, even
    mcu_dense_pair sum0, sum1, odd, word0
    mcu_dense_pair sum2, sum3, odd, word1
    mcu_dense_pair sum4, sum5, odd, even
    ldr     even, [input], #4
    mcu_dense_load word0, word1
    mcu_dense_pair sum6, sum7, odd, word0
    sxtb16  odd, even, ror #8
    sxtb16  even, even
    mcu_dense_pair sum0, sum1, even, word1
    mcu_dense_load word0, word1
    mcu_dense_pair sum2, sum3, even, word0
    mcu_dense_pair sum4, sum5, even, word1
    mcu_dense_load word0, word1
    mcu_dense_pair sum6, sum7, even, word0
    mcu_dense_pair sum0, sum1, odd, word1
    mcu_dense_load word0, word1, even
    mcu_dense_pair sum2, sum3, odd, word0
    mcu_dense_pair sum4, sum5, odd, word1
    mcu_dense_pair sum6, sum7, odd, even
.endm

.macro mcu_dense_compare
    .if .Lgroup == 8
        ldr     odd, [sp, #.Linput_end]
        cmp     input, odd
    .else
        cmp     input, end
    .endif
.endm

.macro mcu_dense_fours depth, copies
    mcu_repeat (\depth / 4), \copies, mcu_dense_four, mcu_dense_compare
    .if \depth & 3
        /* The last few inputs come in pieces, so that nothing beyond them is read. */
        .if \depth & 2
            ldrh    odd, [input]
        .else
            ldrb    odd, [input]
        .endif
        .if (\depth & 3) == 3
            ldrb    even, [input, #2]
            orr     odd, odd, even, lsl #16
        .endif
        mcu_dense_accumulate
    .endif
.endm

/* Runs the macro `body` on each pair of the group's sums, and a register for it. */
.macro mcu_dense_each_pair body
    \body   sum0, sum1, odd
    \body   sum2, sum3, word0
    .if .Lgroup == 8
        \body   sum4, sum5, word1
        \body   sum6, sum7, even
    .endif
.endm

.macro mcu_dense_load_bias sum_a, sum_b, bias
    .if .Lnibbles
        mov     \sum_b, #0
    .else
        ldr     \sum_b, [packed], #4
    .endif
.endm

.macro mcu_dense_share_bias sum_a, sum_b, bias
    mov     \sum_a, \sum_b
.endm

.macro mcu_dense_load_correction sum_a, sum_b, correction
    ldr     \correction, [packed], #4
.endm

.macro mcu_dense_finish_b sum_a, sum_b, bias
    mcu_pair_finish_nibbles \sum_b, \bias
.endm

.macro mcu_dense_finish sum_a, sum_b, correction
    .if .Lnibbles
        mcu_pair_finish_nibbles \sum_a, \correction
    .else
        mcu_pair_finish \sum_a, \sum_b, \correction
    .endif
.endm

.macro mcu_dense_scale channel
    .if \channel == 0
        ldr     shifts, [packed], #.Lgroup
    .elseif \channel == 4
        ldr     shifts, [packed, #-20]      /* four multipliers back */
    .else
        lsrs    shifts, shifts, #8
    .endif
    ldr     multiplier, [packed], #4
.endm

/* Defines an mcu_dense_pixel_t. A `group` is four channels. It may be eight if their bytes are
 * blended, and the depth is a multiple of eight.
 *
 * For each group `packed` has: a bias for each pair, two words for each four inputs of each pair,
 * a correction for each pair, shifts and multipliers. Without `per_channel`, one shift and one
 * multiplier open `packed` instead. Nibbles come first, and then each B's bias and each A's. */
.macro mcu_dense_pixel symbol, depth, channels, group, copies, per_channel, form, zero_point, low, \
        high, unshifted
    input       .req r0
    odd         .req r1
    packed      .req r2
    word0       .req r3
    word1       .req r4
    even        .req r5
    sum0        .req r6
    sum1        .req r7
    sum2        .req r8
    sum3        .req r9
    sum4        .req r10
    sum5        .req r11
    sum6        .req r12
    sum7        .req lr
    /* With four channels. */
    word2       .req r10
    word3       .req r11
    mask        .req r11
    end         .req r12
    spare       .req lr
    /* Between one group's last input and the next group's first. */
    output      .req r1
    output_end  .req r3
    shifts      .req r4
    multiplier  .req r5
    /* On the stack. */
    .set .Linput, 0
    .set .Loutput, 4
    .set .Loutput_end, 8
    .set .Lshift, 12
    .set .Lmultiplier, 16
    .set .Linput_end, 20

    .set .Lgroup, \group
    mcu_pair_format \form
    mcu_output_format \zero_point, \low, \high, \unshifted

    mcu_function \symbol
    mcu_save r4, r5, r6, r7, r8, r9, r10, r11, lr
    mcu_add output_end, output, \channels, spare
    mcu_add end, input, (\depth / 4 * 4), spare
    .if \per_channel == 0
        ldm     packed!, {shifts, multiplier}
    .endif
    mcu_spill input, output, output_end, shifts, multiplier, end
    .if .Lnibbles
        mov     mask, #.Lnibble_mask
    .endif
1:
    ldr     input, [sp, #.Linput]
    mcu_dense_each_pair mcu_dense_load_bias
    mcu_dense_each_pair mcu_dense_share_bias
    .if \group == 8
        mcu_repeat (\depth / 8), \copies, mcu_dense_eight, mcu_dense_compare
    .else
        mcu_dense_fours \depth, \copies
    .endif

    .if .Lnibbles
        mcu_dense_each_pair mcu_dense_load_correction
        mcu_dense_each_pair mcu_dense_finish_b
    .endif
    mcu_dense_each_pair mcu_dense_load_correction
    mcu_dense_each_pair mcu_dense_finish
    ldr     output, [sp, #.Loutput]
    ldr     output_end, [sp, #.Loutput_end]
    .if \per_channel == 0
        ldr     shifts, [sp, #.Lshift]
        ldr     multiplier, [sp, #.Lmultiplier]
    .endif
    .irp channel, 0, 1, 2, 3, 4, 5, 6, 7
        .if \channel < \group
            .if \channel > 0 && \channel == \channels % \group
                cmp     output, output_end
                beq     2f
            .endif
            .if \per_channel
                mcu_dense_scale \channel
            .endif
            mcu_requantize sum\channel, multiplier, shifts, input
            strb    sum\channel, [output], #1
        .endif
    .endr
    str     output, [sp, #.Loutput]
    cmp     output, output_end
    bne     1b
2:
    mcu_release 24
    pop     {r4-r11, pc}
    mcu_end_function \symbol, input, odd, packed, word0, word1, word2, word3, end, even, spare, \
        sum0, sum1, sum2, sum3, sum4, sum5, sum6, sum7, output, output_end, shifts, multiplier, mask
.endm

#endif
