/* The inner loop of dense.h. Inputs are unpacked as they are read, so there is no scratch. */
#ifndef MCU_DSP_DENSE_INC
#define MCU_DSP_DENSE_INC

#include "function.inc"
#include "pair.inc"
#include "requantize.inc"

.macro mcu_dense_pair sum_a, sum_b, inputs, word
    mcu_pair_unpack \word, spare
    smlad   \sum_a, \inputs, \word, \sum_a
    smlad   \sum_b, \inputs, spare, \sum_b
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

.macro mcu_dense_compare
    cmp     input, end
.endm

/* Defines an mcu_dense_pixel_t.
 *
 * For each four channels `packed` has: two biases, four words for each four inputs, two
 * corrections, shifts and four multipliers. Without `per_channel`, one shift and one multiplier
 * open `packed` instead. Nibbles come first, and then the biases of channels 1, 3, 0 and 2. */
.macro mcu_dense_pixel symbol, depth, copies, channels, per_channel, form, zero_point, low, high, \
        unshifted
    input       .req r0
    odd         .req r1
    packed      .req r2
    word0       .req r3
    word1       .req r4
    word2       .req r5
    word3       .req r6
    mask        .req r6
    end         .req r7
    sum0        .req r8
    sum1        .req r9
    sum2        .req r10
    sum3        .req r11
    even        .req r12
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

    mcu_pair_format \form
    mcu_output_format \zero_point, \low, \high, \unshifted

    mcu_function \symbol
    mcu_save r4, r5, r6, r7, r8, r9, r10, r11, lr
    mcu_add output_end, output, \channels, spare
    mcu_add end, input, (\depth / 4 * 4), spare
    .if \per_channel == 0
        ldm     packed!, {shifts, multiplier}
    .endif
    mcu_spill input, output, output_end, shifts, multiplier
    .if .Lnibbles
        mov     mask, #.Lnibble_mask
    .endif
1:
    .if .Lnibbles
        mov     sum1, #0
        mov     sum3, #0
    .else
        ldr     sum1, [packed], #4
        ldr     sum3, [packed], #4
    .endif
    mov     sum0, sum1
    mov     sum2, sum3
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

    .if .Lnibbles
        ldr     even, [packed], #4
        ldr     spare, [packed], #4
        mcu_pair_finish_nibbles sum1, even
        mcu_pair_finish_nibbles sum3, spare
    .endif
    ldr     even, [packed], #4
    ldr     spare, [packed], #4
    ldr     input, [sp, #.Linput]
    ldr     output, [sp, #.Loutput]
    ldr     output_end, [sp, #.Loutput_end]
    .if \per_channel
        ldr     shifts, [packed], #4
    .else
        ldr     shifts, [sp, #.Lshift]
        ldr     multiplier, [sp, #.Lmultiplier]
    .endif
    .if .Lnibbles
        mcu_pair_finish_nibbles sum0, even
        mcu_pair_finish_nibbles sum2, spare
    .else
        mcu_pair_finish sum0, sum1, even
        mcu_pair_finish sum2, sum3, spare
    .endif
    .irp channel, 0, 1, 2, 3
        .if \channel > 0 && \channel == (\channels & 3)
            cmp     output, output_end
            beq     2f
        .endif
        .if \per_channel
            ldr     multiplier, [packed], #4
            .if \channel > 0
                lsrs    shifts, shifts, #8
            .endif
        .endif
        mcu_requantize sum\channel, multiplier, shifts, spare
        strb    sum\channel, [output], #1
    .endr
    str     output, [sp, #.Loutput]
    cmp     output, output_end
    bne     1b
2:
    mcu_release 20
    pop     {r4-r11, pc}
    mcu_end_function \symbol, input, odd, packed, word0, word1, word2, word3, end, even, spare, \
        sum0, sum1, sum2, sum3, output, output_end, shifts, multiplier, mask
.endm

#endif
