/* The two passes of svdf.h. All sums wrap, as the reference's do. */
#ifndef MCU_DSP_SVDF_INC
#define MCU_DSP_SVDF_INC

#include "matrix.inc"

/* A load or store of one element of the state: `operation` is ldrs or str. */
.macro mcu_svdf_element operation, operands:vararg
    .if .Lstate_bytes == 1
        \operation\()b \operands
    .else
        \operation\()h \operands
    .endif
.endm

/* Defines an mcu_svdf_features_t. `packed` has biased rows, as matrix.inc describes. */
.macro mcu_svdf_features symbol, features, filters, memory, state_bytes, blended, multiplier, \
        shift, zero_point
    .set .Lstate_bytes, \state_bytes
    .set .Lblended, \blended

    mcu_matrix_function \symbol
    mcu_add r3, r1, (\filters * \memory * \state_bytes), r3
    mcu_save r0, r1, r3, r4, r5, r6, r7, r8, r9, r10, r11, lr
1:
    mcu_matrix_rows \features, 1, 4
    ldm     sp, {tile, x0, x1}              /* x0 is the next filter's memory, and x1 the end */
    mcu_rescale \multiplier, \shift, word0, sum0, sum1, sum2, sum3
    .irp filter, 0, 1, 2, 3
        .if \filter > 0 && \filter == (\filters & 3)
            cmp     x0, x1
            beq     2f
        .endif
        ssat    sum\filter, #(8 * \state_bytes), sum\filter
        .if \zero_point
            mcu_add sum\filter, sum\filter, \zero_point, word0
        .endif
        mcu_svdf_element str, sum\filter, [x0]
        mcu_add x0, x0, (\memory * \state_bytes), word0
    .endr
    str     x0, [sp, #4]
    cmp     x0, x1
    bne     1b
2:
    pop     {r0, r1, r3-r11, pc}
    mcu_end_matrix_function \symbol
.endm

.macro mcu_svdf_multiply values, weights
    .if .Lstate_bytes == 1
        sxtb16  spare, \values
        sxtb16  even, \weights
        smlad   sum, spare, even, sum
        sxtb16  \values, \values, ror #8
        sxtb16  \weights, \weights, ror #8
    .endif
    smlad   sum, \values, \weights, sum
.endm

/* Moves `words` of memory, 1 or 2, back by one element. */
.macro mcu_svdf_words words=2
    ldr     values0, [state, #.Lstate_bytes]
    ldr     weights0, [packed], #4
    .if \words == 2
        ldr     values1, [state, #(4 + .Lstate_bytes)]
        ldr     weights1, [packed], #4
        str     values1, [state, #4]
        mcu_svdf_multiply values1, weights1
    .endif
    str     values0, [state], #(4 * \words)
    mcu_svdf_multiply values0, weights0
.endm

.macro mcu_svdf_compare
    cmp     state, end
.endm

/* Stores and multiplies the value for place `index` of a filter's last word. */
.macro mcu_svdf_single value, index
    mcu_svdf_element str, \value, [state], #.Lstate_bytes
    .if .Lstate_bytes == 1
        sbfx    even, weights0, #(8 * (\index)), #8
        mla     sum, \value, even, sum
    .elseif \index
        smlabt  sum, \value, weights0, sum
    .else
        smlabb  sum, \value, weights0, sum
    .endif
.endm

/* Defines an mcu_svdf_time_t. For each unit `packed` has a bias, and then the weights of each of
 * its filters, filled out to whole words. */
.macro mcu_svdf_time symbol, units, rank, memory, state_bytes, multiplier, shift, zero_point
    state       .req r0
    output      .req r1
    packed      .req r2
    sum         .req r3
    values0     .req r4
    values1     .req r5
    weights0    .req r6
    weights1    .req r7
    newest      .req r8
    output_end  .req r9
    filters     .req r10
    even        .req r11
    spare       .req r12
    end         .req lr

    .set .Lstate_bytes, \state_bytes
    .set .Lkept_bytes, (\memory - 1) * \state_bytes
    .set .Lsingles, (.Lkept_bytes & 3) / \state_bytes

    mcu_function \symbol
    mcu_save r4, r5, r6, r7, r8, r9, r10, r11, lr
    mcu_add output_end, output, \units, spare
1:
    .if \rank > 1
        mcu_constant filters, \rank
    .endif
    ldr     sum, [packed], #4
2:
    mcu_svdf_element ldrs, newest, [state]
    .if .Lkept_bytes / 8 > 4
        mcu_add end, state, (.Lkept_bytes / 8 * 8), end
    .endif
    mcu_repeat (.Lkept_bytes / 8), 4, mcu_svdf_words, mcu_svdf_compare
    .if .Lkept_bytes & 4
        mcu_svdf_words 1
    .endif
    ldr     weights0, [packed], #4
    .irp index, 0, 1, 2
        .if \index < .Lsingles
            mcu_svdf_element ldrs, values0, [state, #\state_bytes]
            mcu_svdf_single values0, \index
        .endif
    .endr
    mcu_svdf_single newest, .Lsingles
    .if \rank > 1
        subs    filters, filters, #1
        bne     2b
    .endif

    mcu_rescale \multiplier, \shift, spare, sum
    mcu_add sum, sum, \zero_point, spare
    ssat    sum, #8, sum
    strb    sum, [output], #1
    cmp     output, output_end
    bne     1b
    pop     {r4-r11, pc}
    mcu_end_function \symbol, state, output, packed, sum, values0, values1, weights0, weights1, \
        newest, output_end, filters, even, spare, end
.endm

#endif
