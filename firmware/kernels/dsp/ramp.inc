/* The loop of ramp.h. */
#ifndef MCU_DSP_RAMP_INC
#define MCU_DSP_RAMP_INC

#include "binary.inc"

.macro mcu_ramp_one
    .if .Linput_bytes == 2
        ldrsh   value, [input], #2
    .elseif .Linput_signed
        ldrsb   value, [input], #1
    .else
        ldrb    value, [input], #1
    .endif
    .if .Lis_bent || .Linput_zero
        subs    value, value, input_zero_point
    .endif
    .if .Lis_bent
        bpl     .Labove\@
        .if .Lbelow_sign < 0
            mcu_binary_rescale value, below, .Lbelow_shift, #0
            sub     value, output_zero, value
        .else
            mcu_binary_rescale value, below, .Lbelow_shift, output_zero
        .endif
        b       .Lscaled\@
    .endif
.Labove\@:
    .if .Lkeeps_scale
        add     value, value, output_zero
    .else
        mcu_binary_rescale value, above, .Labove_shift, output_zero, (.Lis_bent==0)
    .endif
.Lscaled\@:
    mcu_store_element value, output, spare
.endm

/* Defines an mcu_ramp_loop_t. The multipliers are doubled. */
.macro mcu_ramp_loop symbol, count, input_bytes, input_signed, input_zero, above_doubled, \
        above_shift, below_doubled, below_shift, below_sign, zero_point, element_bytes, is_signed, \
        low, high
    input               .req r0
    output              .req r1
    value               .req r2
    spare               .req r3
    input_zero_point    .req r4
    output_zero         .req r5
    above               .req r6
    below               .req r12
    end                 .req lr
    mcu_element_format \element_bytes, \is_signed, \low, \high
    .set .Linput_bytes, \input_bytes
    .set .Linput_signed, \input_signed
    .set .Linput_zero, \input_zero
    .set .Labove_shift, \above_shift
    .set .Lbelow_shift, \below_shift
    .set .Lbelow_sign, \below_sign
    .set .Lis_bent, \above_doubled != \below_doubled || \above_shift != \below_shift || \below_sign < 0
    .set .Lkeeps_scale, \above_doubled == 0x80000000 && \above_shift == 1

    mcu_function \symbol
    mcu_save r4, r5, r6, lr
    mcu_set_word input_zero_point, \input_zero
    mcu_set_word output_zero, \zero_point
    mcu_set_word above, \above_doubled
    mcu_set_word below, \below_doubled
    mcu_add end, output, (\count * \element_bytes), spare
    mcu_repeat \count, 4, mcu_ramp_one, mcu_binary_compare
    pop     {r4-r6, pc}
    mcu_end_function \symbol, input, output, value, spare, input_zero_point, output_zero, above, \
        below, end
.endm

#endif
