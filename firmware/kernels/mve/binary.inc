/* Sums and products, four elements at a time. The loop over a run is tail-predicated, so it touches
 * nothing beyond the run. The last two macros each write an mcu_mve_binary_loop_t. */
#include "vector.inc"

/* Shifts left, multiplies unless `multiplies` is 0, and shifts right, as mcu_rescale does.
 * `ties` says that negative halves must round away from zero. */
.macro mcu_mve_scale_by values, multiplier, left, multiplies, right, ties
    .if \left
        vshl.i32 \values, \values, #\left
    .endif
    .if \multiplies
        vqrdmulh.s32 \values, \values, \multiplier
    .endif
    .if \right
        .if \ties
            vshr.s32 q2, \values, #31
            vadd.i32 \values, \values, q2
        .endif
        vrshr.s32 \values, \values, #\right
    .endif
.endm

/* Loads four elements less their zero point. An operand with a stride of 0 repeats one. */
.macro mcu_mve_load_centred to, from, stride, zero_point
    .if \stride
        vldrb.s32 \to, [\from], #4
    .else
        ldrsb   r12, [\from]
        vdup.32 \to, r12
    .endif
    vsub.i32 \to, \to, \zero_point
.endm

/* Writes the function round the macro `combine`, which takes operands in q0 and q1 to q0, and may
 * keep constants in r8 and r9. An operand's pitch is from one run to the next. */
.macro mcu_mve_binary symbol, combine, r8_value, r9_value, runs, length, a_pitch, a_stride, \
        b_pitch, b_stride, a_zero_point, b_zero_point, multiplier, left, right, format:vararg
    mcu_function \symbol
    mcu_mve_output_format \format
    .set .Lcovered, (\length + 3) / 4 * 4
    mcu_save r4, r5, r6, r7, r8, r9, r10, lr
    mcu_mve_constant r3, \length
    mcu_mve_constant r4, \a_zero_point
    mcu_mve_constant r5, \b_zero_point
    mcu_mve_constant r6, \multiplier
    mcu_mve_constant r7, .Lzero_point
    mcu_mve_constant r8, \r8_value
    mcu_mve_constant r9, \r9_value
    mcu_mve_constant r10, \runs

.Lnext_run\@:
    dlstp.32 lr, r3
.Lnext_vector\@:
    mcu_mve_load_centred q0, r0, \a_stride, r4
    mcu_mve_load_centred q1, r1, \b_stride, r5
    \combine
    mcu_mve_scale_by q0, r6, \left, 1, \right, (.Llow < .Lzero_point)
    mcu_mve_narrow q0, r7, q2
    vstrb.32 q0, [r2], #4
    letp    lr, .Lnext_vector\@

    .if \runs > 1
        mcu_add r0, r0, (\a_pitch - \a_stride * .Lcovered), r12
        mcu_add r1, r1, (\b_pitch - \b_stride * .Lcovered), r12
        mcu_add r2, r2, (\length - .Lcovered), r12
        subs    r10, #1
        bne     .Lnext_run\@
    .endif
    pop     {r4-r10, pc}
    mcu_end_function \symbol
.endm

/* A term's multiplier is 0 where its shift to the left is all that it needs. */
.macro mcu_mve_sum symbol, subtracts, a_multiplier, a_left, a_right, a_ties, b_multiplier, \
        b_left, b_right, b_ties, runs, length, a_pitch, a_stride, b_pitch, b_stride, \
        a_zero_point, b_zero_point, multiplier, left, right, zero_point, low, high
    .macro mcu_mve_add_terms
        mcu_mve_scale_by q0, r8, \a_left, \a_multiplier, \a_right, \a_ties
        mcu_mve_scale_by q1, r9, \b_left, \b_multiplier, \b_right, \b_ties
        .if \subtracts
            vsub.i32 q0, q0, q1
        .else
            vadd.i32 q0, q0, q1
        .endif
    .endm
    mcu_mve_binary \symbol, mcu_mve_add_terms, \a_multiplier, \b_multiplier, \runs, \length, \
        \a_pitch, \a_stride, \b_pitch, \b_stride, \a_zero_point, \b_zero_point, \multiplier, \
        \left, \right, \zero_point, \low, \high
    .purgem mcu_mve_add_terms
.endm

.macro mcu_mve_product symbol, runs, length, a_pitch, a_stride, b_pitch, b_stride, a_zero_point, \
        b_zero_point, multiplier, left, right, zero_point, low, high
    mcu_mve_binary \symbol, "vmul.i32 q0, q0, q1", 0, 0, \runs, \length, \a_pitch, \a_stride, \
        \b_pitch, \b_stride, \a_zero_point, \b_zero_point, \multiplier, \left, \right, \
        \zero_point, \low, \high
.endm
