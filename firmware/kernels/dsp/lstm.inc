/* One time step of lstm.h. A cell's four gates are the four rows that matrix.inc makes together. */
#ifndef MCU_DSP_LSTM_INC
#define MCU_DSP_LSTM_INC

#include "matrix.inc"

/* On the stack: three locals, a copy of the mcu_lstm_frame_t, and where the input's lanes end. */
.set .Llstm_from_input, 0
.set .Llstm_unit, 8
.set .Llstm_tile, 12
.set .Llstm_curve, 20
.set .Llstm_cell, 24
.set .Llstm_output, 28
.set .Llstm_ahead, 32
.set .Llstm_is_second, 36
.set .Llstm_hidden, 40
.set .Llstm_locals, 44

.macro mcu_lstm_compare
    ldr     x0, [sp, #.Llstm_hidden]
    cmp     tile, x0
.endm

/* Takes one gate's sums to int16. */
.macro mcu_lstm_scale multiplier, shift, sums:vararg
    .if .Llstm_bytes == 1
        mcu_rescale \multiplier, \shift, word0, \sums
    .else
        mcu_rescale_short \multiplier, \shift, word0, \sums
    .endif
    .irp sum, \sums
        ssat    \sum, #16, \sum
    .endr
.endm

/* Leaves four gates as the halves of sum0 and sum2, and a second lane's in next0 and next2. */
.macro mcu_lstm_gates lanes, m0, s0, m1, s1, m2, s2, m3, s3
    .if \lanes == 1
        mcu_lstm_scale \m0, \s0, sum0
        mcu_lstm_scale \m1, \s1, sum1
        mcu_lstm_scale \m2, \s2, sum2
        mcu_lstm_scale \m3, \s3, sum3
    .else
        mcu_lstm_scale \m0, \s0, sum0, next0
        mcu_lstm_scale \m1, \s1, sum1, next1
        mcu_lstm_scale \m2, \s2, sum2, next2
        mcu_lstm_scale \m3, \s3, sum3, next3
        pkhbt   next0, next0, next1, lsl #16
        pkhbt   next2, next2, next3, lsl #16
    .endif
    pkhbt   sum0, sum0, sum1, lsl #16
    pkhbt   sum2, sum2, sum3, lsl #16
.endm

/* Replaces an argument of `bits` fractional bits by the curve there, shifted right by `shift` with
 * halves away from zero, plus `middle`. `entries` has the curve on either side of the argument, and
 * the low half of x0 is 2^bits. */
.macro mcu_lstm_interpolate value, entries, bits, shift, middle
    bfi     x0, \value, #16, #\bits
    sub     \entries, \entries, \entries, lsl #16
    asrs    \value, \value, #31
    smlad   \value, \entries, x0, \value
    asrs    \value, \value, #\shift
    adc     \value, \value, #\middle
.endm

/* Takes the gates' sums in sum0 and sum2 to the four gates. x1 points at the curve's middle. */
.macro mcu_lstm_activate
    movs    x0, #3
    smultb  sum1, sum0, x0
    smulbb  sum0, sum0, x0
    smultb  sum3, sum2, x0
    smulbb  sum2, sum2, x0
    ssat    sum2, #17, sum2
    asrs    word0, sum0, #9
    asrs    word1, sum1, #9
    asr     word2, sum2, #8
    asr     word3, sum3, #9
    .irp entries, word0, word1, word2, word3
        ldr     \entries, [x1, \entries, lsl #1]
    .endr
    mov     x0, #512
    mcu_lstm_interpolate sum0, word0, 9, 10, 16384
    mcu_lstm_interpolate sum1, word1, 9, 10, 16384
    mcu_lstm_interpolate sum3, word3, 9, 10, 16384
    mov     x0, #256
    mcu_lstm_interpolate sum2, word2, 8, 8, 0
.endm

/* Updates the cell at `end`, whose value is in `spare`, and leaves its hidden state in sum3. */
.macro mcu_lstm_update admitted_multiplier, admitted_shift, low, high, curve_multiplier, \
        curve_shift, hidden_multiplier, hidden_shift, zero_point
    mul     sum1, sum1, spare
    mcu_rescale 0x40000000, -14, word0, sum1
    mul     sum0, sum0, sum2
    mcu_rescale \admitted_multiplier, \admitted_shift, word0, sum0
    ssat    sum0, #16, sum0
    add     sum0, sum0, sum1
    mcu_clamp_int16 sum0, \low, \high, word0
    strh    sum0, [end]

    mcu_constant word0, \curve_multiplier
    muls    sum0, word0, sum0
    .if \curve_shift
        add     sum0, sum0, #(1 << (\curve_shift - 1))
        ssat    sum0, #17, sum0, asr #\curve_shift
    .else
        ssat    sum0, #17, sum0
    .endif
    asrs    word0, sum0, #8
    ldr     word0, [x1, word0, lsl #1]
    ldr     word1, [sp, #.Llstm_output]
    mcu_lstm_interpolate sum0, word0, 8, 8, 0
    mul     sum3, sum3, sum0
    mcu_rescale \hidden_multiplier, \hidden_shift, word0, sum3
    mcu_add sum3, sum3, \zero_point, word0
    ssat    sum3, #(8 * .Llstm_bytes), sum3
.endm

/* Defines an mcu_lstm_step_t. Each gate has a multiplier and a shift for the input and for
 * the hidden state. For each cell `packed` has the input's rows, which are biased, and
 * then the hidden state's, which are not. */
.macro mcu_lstm_step symbol, features, cells, element_bytes, lanes, input_blended, \
        hidden_blended, input_multiplier0, input_shift0, input_multiplier1, input_shift1, \
        input_multiplier2, input_shift2, input_multiplier3, input_shift3, hidden_multiplier0, \
        hidden_shift0, hidden_multiplier1, hidden_shift1, hidden_multiplier2, hidden_shift2, \
        hidden_multiplier3, hidden_shift3, admitted_multiplier, admitted_shift, low, high, \
        curve_multiplier, curve_shift, hidden_multiplier, hidden_shift, zero_point
    .set .Llstm_bytes, \element_bytes
    .set .Llstm_steps, (\features + 3) / 4 * 2

    mcu_matrix_function \symbol
    mcu_save r4, r5, r6, r7, r8, r9, r10, r11, lr
    ldm     r0, {r1-r7}
    mcu_add r8, r1, (4 * .Llstm_steps * \lanes), r8
    movs    r0, #0
    mcu_spill r0, r1, r2, r3, r4, r5, r6, r7, r8
    mcu_allocate .Llstm_unit
1:
    .set .Lblended, \input_blended
    .if \lanes == 1
        ldr     tile, [sp, #.Llstm_tile]
        mcu_matrix_rows \features, 1, 5
        mcu_lstm_gates 1, \input_multiplier0, \input_shift0, \input_multiplier1, \input_shift1, \
            \input_multiplier2, \input_shift2, \input_multiplier3, \input_shift3
    .else
        ldr     x1, [sp, #.Llstm_is_second]
        cbz     x1, 2f
        ldr     x1, [sp, #.Llstm_ahead]
        ldr     tile, [sp, #.Llstm_hidden]
        ldr     sum0, [x1], #4
        ldr     sum2, [x1], #4
        mcu_add packed, packed, (8 * .Llstm_steps + 16), x0
        b       3f
2:
        ldr     tile, [sp, #.Llstm_tile]
        mcu_matrix_rows_twice \features, 4, 8, 7, mcu_lstm_compare
        ldr     x1, [sp, #.Llstm_ahead]
        mcu_lstm_gates 2, \input_multiplier0, \input_shift0, \input_multiplier1, \input_shift1, \
            \input_multiplier2, \input_shift2, \input_multiplier3, \input_shift3
        str     next0, [x1], #4
        str     next2, [x1], #4
3:
        str     x1, [sp, #.Llstm_ahead]
    .endif
    str     sum0, [sp, #.Llstm_from_input]
    str     sum2, [sp, #(.Llstm_from_input + 4)]

    .set .Lblended, \hidden_blended
    mcu_matrix_rows \cells, 0, 4
    mcu_lstm_gates 1, \hidden_multiplier0, \hidden_shift0, \hidden_multiplier1, \hidden_shift1, \
        \hidden_multiplier2, \hidden_shift2, \hidden_multiplier3, \hidden_shift3

    ldr     word0, [sp, #.Llstm_from_input]
    ldr     word1, [sp, #(.Llstm_from_input + 4)]
    ldr     x1, [sp, #.Llstm_curve]
    ldr     end, [sp, #.Llstm_cell]
    ldr     tile, [sp, #.Llstm_unit]
    ldrsh   spare, [end, tile, lsl #1]
    add     end, end, tile, lsl #1
    qadd16  sum0, sum0, word0
    qadd16  sum2, sum2, word1
    mcu_lstm_activate
    mcu_lstm_update \admitted_multiplier, \admitted_shift, \low, \high, \curve_multiplier, \
        \curve_shift, \hidden_multiplier, \hidden_shift, \zero_point
    .if \element_bytes == 1
        strb    sum3, [word1, tile]
    .else
        strh    sum3, [word1, tile, lsl #1]
    .endif

    adds    tile, tile, #1
    str     tile, [sp, #.Llstm_unit]
    mcu_constant word0, \cells
    cmp     tile, word0
    bne     1b
    mcu_release .Llstm_locals
    pop     {r4-r11, pc}
    mcu_end_matrix_function \symbol
.endm

#endif
