/* The loops of binary.h. Each defines an mcu_binary_loop_t, and ends its arguments with those of
 * mcu_binary_begin. */
#ifndef MCU_DSP_BINARY_INC
#define MCU_DSP_BINARY_INC

#include "elements.inc"

/* The output is `rows` of `length` elements. An operand's `stride` along a row is 0 or 1, and its
 * `pitch` is the elements from one row to the next. */
.macro mcu_binary_begin symbol, rows, length, left_pitch, left_stride, right_pitch, right_stride, \
        format:vararg
    left        .req r0
    right       .req r1
    output      .req r2
    end         .req r3
    value       .req r4
    spare       .req r5
    rows_left   .req lr
    mcu_element_format \format
    .set .Lrows, \rows
    .set .Llength, \length
    .set .Lleft_stride, \left_stride
    .set .Lright_stride, \right_stride
    .set .Lleft_gap, (\left_pitch - \length * \left_stride) * .Lelement_bytes
    .set .Lright_gap, (\right_pitch - \length * \right_stride) * .Lelement_bytes
    mcu_function \symbol
    mcu_save r4, r5, r6, r7, r8, r9, r10, r11, lr
.endm

.macro mcu_binary_compare
    cmp     output, end
.endm

/* The macro `group` makes `width` elements, and has up to `copies`. `single` makes one. */
.macro mcu_binary_finish symbol, width, copies, group, single, names:vararg
    .if .Lrows > 1
        mcu_set_word rows_left, .Lrows
    .endif
1:
    mcu_add end, output, (.Llength / \width * \width * .Lelement_bytes), spare
    mcu_repeat (.Llength / \width), \copies, \group, mcu_binary_compare
    .rept .Llength % \width
        \single
    .endr
    .if .Lrows > 1
        mcu_advance left, .Lleft_gap, spare
        mcu_advance right, .Lright_gap, spare
        subs    rows_left, rows_left, #1
        bne     1b
    .endif
    pop     {r4-r11, pc}
    mcu_end_function \symbol, left, right, output, end, value, spare, rows_left, \names
.endm

/* number = mcu_rescale(number) + addend, by the method of requantize.inc. Without `is_signed`,
 * negative halves may round the wrong way. */
.macro mcu_binary_rescale number, multiplier, shift, addend, is_signed=1
    .if \shift > 0
        lsl     \number, \number, #\shift
    .endif
    smmlar  \number, \number, \multiplier, \number
    .if \shift < 0
        .if \is_signed
            add     \number, \number, \number, asr #31
        .endif
        asrs    \number, \number, #(-\shift)
        adc     \number, \number, \addend
    .else
        add     \number, \number, \addend
    .endif
.endm

.macro mcu_binary_output zero_point, doubled, shift
    output_zero         .req r10
    output_multiplier   .req r11
    mcu_set_word output_zero, \zero_point
    mcu_set_word output_multiplier, \doubled
    .set .Loutput_shift, \shift
    .set .Lkeeps_negatives, (.Lelement_low < \zero_point)
.endm

.macro mcu_binary_store
    mcu_binary_rescale value, output_multiplier, .Loutput_shift, output_zero, .Lkeeps_negatives
    mcu_store_element value, output, spare
.endm

/* ---- Any type, an element at a time, through the reference's own steps. ---- */

.macro mcu_stepwise_term number, side
    add     \number, \side\()_offset, \number, lsl #.L\side\()_bits
    .if .L\side\()_is_scaled
        mcu_binary_rescale \number, \side\()_multiplier, .L\side\()_shift, #0
    .endif
.endm

.macro mcu_stepwise_one
    mcu_load_element value, left, .Lleft_stride
    mcu_load_element spare, right, .Lright_stride
    mcu_stepwise_term value, left
    mcu_stepwise_term spare, right
    .if .Loperation == .Lsum
        add     value, value, spare
    .elseif .Loperation == .Lproduct
        mul     value, value, spare
    .else
        sub     value, value, spare
        .if .Loperation == .Lsquared_difference
            mul     value, value, value
        .endif
    .endif
    mcu_binary_store
.endm

.macro mcu_stepwise_operand side, zero_point, bits, doubled, shift
    .set .L\side\()_bits, \bits
    .set .L\side\()_shift, \shift
    .set .L\side\()_is_scaled, \doubled
    mcu_set_word \side\()_offset, (-(\zero_point) * (1 << \bits))
    .if \doubled
        mcu_set_word \side\()_multiplier, \doubled
    .endif
.endm

/* An operand loses its zero point and gains `bits`. Then it is rescaled, unless `doubled`, which
 * is twice the multiplier, is zero. */
.macro mcu_stepwise symbol, operation, left_zero, left_bits, left_doubled, left_shift, \
        right_zero, right_bits, right_doubled, right_shift, zero_point, doubled, shift, rows, \
        length, left_pitch, left_stride, right_pitch, right_stride, element_bytes, is_signed, \
        low, high
    left_offset         .req r6
    right_offset        .req r7
    left_multiplier     .req r8
    right_multiplier    .req r9
    .set .Lsum, 0
    .set .Ldifference, 1
    .set .Lsquared_difference, 2
    .set .Lproduct, 3
    .set .Loperation, \operation
    mcu_binary_begin \symbol, \rows, \length, \left_pitch, \left_stride, \right_pitch, \
        \right_stride, \element_bytes, \is_signed, \low, \high
    mcu_stepwise_operand left, \left_zero, \left_bits, \left_doubled, \left_shift
    mcu_stepwise_operand right, \right_zero, \right_bits, \right_doubled, \right_shift
    mcu_binary_output \zero_point, \doubled, \shift
    mcu_binary_finish \symbol, 1, 2, mcu_stepwise_one, mcu_stepwise_one, left_offset, \
        right_offset, left_multiplier, right_multiplier, output_zero, output_multiplier
.endm

/* ---- PRELU. Only a negative element reads its slope. ---- */

.macro mcu_prelu_one
    mcu_load_element value, left, .Lleft_stride
    subs    value, value, left_zero_point
    bmi     .Lnegative\@
    mcu_advance right, (.Lright_stride*.Lelement_bytes), spare
    mcu_binary_rescale value, positive_multiplier, .Lpositive_shift, output_zero, 0
    b       .Lscaled\@
.Lnegative\@:
    mcu_load_element spare, right, .Lright_stride
    mcu_advance spare, (-.Lright_zero), r12
    mul     value, value, spare
    mcu_binary_rescale value, output_multiplier, .Loutput_shift, output_zero
.Lscaled\@:
    mcu_store_element value, output, spare
.endm

.macro mcu_prelu symbol, left_zero, right_zero, positive_doubled, positive_shift, zero_point, \
        doubled, shift, rows, length, left_pitch, left_stride, right_pitch, right_stride, \
        element_bytes, is_signed, low, high
    left_zero_point     .req r6
    positive_multiplier .req r7
    .set .Lright_zero, \right_zero
    .set .Lpositive_shift, \positive_shift
    mcu_binary_begin \symbol, \rows, \length, \left_pitch, \left_stride, \right_pitch, \
        \right_stride, \element_bytes, \is_signed, \low, \high
    mcu_set_word left_zero_point, \left_zero
    mcu_set_word positive_multiplier, \positive_doubled
    mcu_binary_output \zero_point, \doubled, \shift
    mcu_binary_finish \symbol, 1, 4, mcu_prelu_one, mcu_prelu_one, left_zero_point, \
        positive_multiplier, output_zero, output_multiplier
.endm

/* ---- Bytes, four at a time, as the halves of an even and an odd word for each operand. ---- */

.macro mcu_load_bytes word, pointer, stride, count
    .if \stride && \count == 4
        ldr     \word, [\pointer], #4
    .else
        ldrb    \word, [\pointer], #\stride
        .if \count == 4
            mcu_spread \word, 1
        .endif
    .endif
.endm

/* Makes `count` elements, one or four, from the macros `unpack` and `lane`. */
.macro mcu_bytewise count, unpack, lane
    mcu_load_bytes left_odd, left, .Lleft_stride, \count
    mcu_load_bytes right_odd, right, .Lright_stride, \count
    \unpack left, \count
    \unpack right, \count
    \lane   left_even, right_even, b
    .if \count == 4
        \lane   left_odd, right_odd, b
        \lane   left_even, right_even, t
        \lane   left_odd, right_odd, t
    .endif
.endm

.macro mcu_byte_mul_widen extend, side, count
    \extend \side\()_even, \side\()_offsets, \side\()_odd
    .if \count == 4
        \extend \side\()_odd, \side\()_offsets, \side\()_odd, ror #8
    .endif
.endm

.macro mcu_byte_mul_unpack side, count
    .if .Lelement_signed
        mcu_byte_mul_widen sxtab16, \side, \count
    .else
        mcu_byte_mul_widen uxtab16, \side, \count
    .endif
.endm

.macro mcu_byte_mul_lane lefts, rights, half
    smul\half\half value, \lefts, \rights
    mcu_binary_store
.endm

.macro mcu_byte_mul_four
    mcu_bytewise 4, mcu_byte_mul_unpack, mcu_byte_mul_lane
.endm

.macro mcu_byte_mul_one
    mcu_bytewise 1, mcu_byte_mul_unpack, mcu_byte_mul_lane
.endm

.macro mcu_byte_mul symbol, left_zero, right_zero, zero_point, doubled, shift, rows, length, \
        left_pitch, left_stride, right_pitch, right_stride, element_bytes, is_signed, low, high
    left_even       .req r5             /* spare, which clamping a byte does not use */
    left_odd        .req r6
    right_even      .req r7
    right_odd       .req r8
    left_offsets    .req r9
    right_offsets   .req r12
    mcu_binary_begin \symbol, \rows, \length, \left_pitch, \left_stride, \right_pitch, \
        \right_stride, \element_bytes, \is_signed, \low, \high
    mcu_set_word left_offsets, ((-(\left_zero) & 0xffff) * 0x10001)
    mcu_set_word right_offsets, ((-(\right_zero) & 0xffff) * 0x10001)
    mcu_binary_output \zero_point, \doubled, \shift
    mcu_binary_finish \symbol, 4, 1, mcu_byte_mul_four, mcu_byte_mul_one, left_even, left_odd, \
        right_even, right_odd, left_offsets, right_offsets, output_zero, output_multiplier
.endm

/* Each byte, made signed, goes to the top of its half. */
.macro mcu_byte_add_unpack side, count
    .if .Lelement_signed == 0
        eor     \side\()_odd, \side\()_odd, #0x80808080
    .endif
    and     \side\()_even, high_bytes, \side\()_odd, lsl #8
    .if \count == 4
        and     \side\()_odd, high_bytes, \side\()_odd
    .endif
.endm

.macro mcu_byte_add_lane lefts, rights, half
    smlaw\half value, left_slope, \lefts, intercept
    smlaw\half value, right_slope, \rights, value
    mcu_store_element value, output, spare, .Lfraction_bits
.endm

.macro mcu_byte_add_four
    mcu_bytewise 4, mcu_byte_add_unpack, mcu_byte_add_lane
.endm

.macro mcu_byte_add_one
    mcu_bytewise 1, mcu_byte_add_unpack, mcu_byte_add_lane
.endm

/* Evaluates an AffineSum, from variants/affine.py. */
.macro mcu_byte_add symbol, left_factor, right_factor, constant, fraction_bits, rows, length, \
        left_pitch, left_stride, right_pitch, right_stride, element_bytes, is_signed, low, high
    left_even       .req r5             /* spare, which clamping a byte does not use */
    left_odd        .req r6
    right_even      .req r7
    right_odd       .req r8
    left_slope      .req r9
    right_slope     .req r10
    intercept       .req r11
    high_bytes      .req r12
    .set .Lfraction_bits, \fraction_bits
    mcu_binary_begin \symbol, \rows, \length, \left_pitch, \left_stride, \right_pitch, \
        \right_stride, \element_bytes, \is_signed, \low, \high
    mcu_set_word left_slope, \left_factor
    mcu_set_word right_slope, \right_factor
    mcu_set_word intercept, \constant
    mov     high_bytes, #0xff00ff00
    mcu_binary_finish \symbol, 4, 2, mcu_byte_add_four, mcu_byte_add_one, left_even, left_odd, \
        right_even, right_odd, left_slope, right_slope, intercept, high_bytes
.endm

#endif
