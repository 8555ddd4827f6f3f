/* Products of an int8 matrix with int16 vectors, four rows at a time.
 *
 * A vector is first widened into a tile: a list of steps, each a word with two int16 in it. A tile
 * with two lanes holds two vectors. Rows are paired as pair.inc describes.
 * For four rows `packed` has: two biases, two words a step, and two corrections. */
#ifndef MCU_DSP_MATRIX_INC
#define MCU_DSP_MATRIX_INC

#include "function.inc"
#include "pair.inc"
#include "scale.inc"

.macro mcu_vector_store
    .if .Lelement_bytes == 1
        sxtab16 r2, r12, r3
        sxtab16 r3, r12, r3, ror #8
    .endif
    str     r3, [r0, #.Llane_stride]
    str     r2, [r0], #(2 * .Llane_stride)
.endm

.macro mcu_vector_four
    .if .Lelement_bytes == 2
        ldr     r2, [r1], #4
    .endif
    ldr     r3, [r1], #4
    mcu_vector_store
.endm

.macro mcu_vector_compare
    cmp     r1, lr
.endm

/* Loads the last `bytes` of a vector, and nothing beyond them. */
.macro mcu_vector_rest to, bytes, spare
    .if \bytes == 1
        ldrb    \to, [r1]
    .elseif \bytes < 4
        ldrh    \to, [r1]
    .else
        ldr     \to, [r1], #4
    .endif
    .if \bytes == 3
        ldrb    \spare, [r1, #2]
        orr     \to, \to, \spare, lsl #16
    .endif
.endm

/* Defines an mcu_vector_widen_t. Int8 elements lose `zero_point`. The vector is filled out to a
 * multiple of four with junk, which meets weights of zero. The lanes' steps alternate. */
.macro mcu_vector_widen symbol, length, element_bytes, lanes, zero_point
    .set .Lelement_bytes, \element_bytes
    .set .Llane_stride, 4 * \lanes

    mcu_function \symbol
    mcu_save lr
    mcu_add lr, r1, (\length / 4 * 4 * \element_bytes), lr
    mcu_constant r12, ((-(\zero_point) & 0xffff) * 0x10001)
    mcu_repeat (\length / 4), 2, mcu_vector_four, mcu_vector_compare
    .if \length & 3
        .if \element_bytes == 1
            mcu_vector_rest r3, (\length & 3), r2
        .else
            mcu_vector_rest r2, (2 * (\length & 3))
            .if (\length & 3) == 3
                mcu_vector_rest r3, 2
            .endif
        .endif
        mcu_vector_store
    .endif
    pop     {pc}
    mcu_end_function \symbol
.endm

.macro mcu_matrix_function symbol
    tile    .req r0
    x0      .req r1
    packed  .req r2
    x1      .req r3
    word0   .req r4
    word1   .req r5
    sum0    .req r6
    sum1    .req r7
    sum2    .req r8
    sum3    .req r9
    /* With one lane. */
    word2   .req r10
    word3   .req r11
    spare   .req r12
    end     .req lr
    /* With two, the second vector's sums. */
    next0   .req r10
    next1   .req r11
    next2   .req r12
    next3   .req lr
    mcu_function \symbol
.endm

.macro mcu_end_matrix_function symbol
    mcu_end_function \symbol, tile, x0, x1, packed, word0, word1, word2, word3, spare, end, \
        sum0, sum1, sum2, sum3, next0, next1, next2, next3
.endm

/* `start` is what the products are added to: a register, `zero`, or by default the sum. */
.macro mcu_matrix_add sum, inputs, weights, start
    .ifb \start
        smlad   \sum, \inputs, \weights, \sum
    .else
        .ifc \start, zero
            smuad   \sum, \inputs, \weights
        .else
            smlad   \sum, \inputs, \weights, \start
        .endif
    .endif
.endm

.macro mcu_matrix_pair sum_a, sum_b, inputs, word, start
    mcu_pair_unpack \word, spare
    mcu_matrix_add \sum_a, \inputs, \word, \start
    mcu_matrix_add \sum_b, \inputs, spare, \start
.endm

.macro mcu_matrix_two_steps start1, start3
    ldr     x1, [tile, #4]
    ldr     x0, [tile], #8
    ldr     word0, [packed], #16
    ldr     word1, [packed, #-12]
    ldr     word2, [packed, #-8]
    ldr     word3, [packed, #-4]
    mcu_matrix_pair sum0, sum1, x0, word0, \start1
    mcu_matrix_pair sum2, sum3, x0, word1, \start3
    mcu_matrix_pair sum0, sum1, x1, word2
    mcu_matrix_pair sum2, sum3, x1, word3
.endm

.macro mcu_matrix_compare
    cmp     tile, end
.endm

/* The sums of four rows with a tile of one lane. Unless they are `biased`, `packed` has only
 * weights. `tile` and `packed` move past what is read. */
.macro mcu_matrix_rows length, biased, unrolled
    .set .Lfours, (\length + 3) / 4
    .if .Lfours - 1 > \unrolled
        mcu_add end, tile, (8 * .Lfours), end
    .endif
    .if \biased
        ldr     sum1, [packed], #4
        ldr     sum3, [packed], #4
        mcu_matrix_two_steps sum1, sum3
    .else
        mcu_matrix_two_steps zero, zero
    .endif
    mcu_repeat (.Lfours - 1), \unrolled, mcu_matrix_two_steps, mcu_matrix_compare
    .if \biased
        ldr     word0, [packed], #4
        ldr     word1, [packed], #4
        mcu_pair_finish sum0, sum1, word0
        mcu_pair_finish sum2, sum3, word1
    .elseif .Lblended
        subs    sum0, sum0, sum1
        asrs    sum0, sum0, #8
        sub     sum2, sum2, sum3
        asr     sum2, sum2, #8
    .endif
.endm

.macro mcu_matrix_pair_twice a, b, start
    mcu_pair_unpack word0, word1
    mcu_matrix_add sum\a, x0, word0, \start
    mcu_matrix_add sum\b, x0, word1, \start
    mcu_matrix_add next\a, x1, word0, \start
    mcu_matrix_add next\b, x1, word1, \start
.endm

.macro mcu_matrix_step_twice start1, start3
    ldr     x1, [tile, #.Llane_offset]
    ldr     x0, [tile], #.Lstep_stride
    ldr     word0, [packed], #8
    mcu_matrix_pair_twice 0, 1, \start1
    ldr     word0, [packed, #-4]
    mcu_matrix_pair_twice 2, 3, \start3
.endm

/* The biased sums of four rows with both lanes of a tile. No register is left to mark the first
 * lane's end, so the macro `compare` must find it. */
.macro mcu_matrix_rows_twice length, lane_offset, step_stride, unrolled, compare
    .set .Llane_offset, \lane_offset
    .set .Lstep_stride, \step_stride
    ldr     next1, [packed], #4
    ldr     next3, [packed], #4
    mcu_matrix_step_twice next1, next3
    mcu_repeat ((\length + 3) / 4 * 2 - 1), \unrolled, mcu_matrix_step_twice, \compare
    ldr     word0, [packed], #4
    ldr     word1, [packed], #4
    mcu_pair_finish sum0, sum1, word0
    mcu_pair_finish sum2, sum3, word1
    mcu_pair_finish next0, next1, word0
    mcu_pair_finish next2, next3, word1
.endm

#endif
