/* Sums and products, four elements at a time. The loops are tail-predicated, so they touch nothing
 * beyond a run. Each writes an mcu_mve_binary_run_t. */
#include "vector.inc"

/* Loads four elements less their zero point. An operand that does not move repeats one. */
.macro mcu_mve_load_centred to, from, moves, zero_point
    .if \moves
        vldrb.s32 \to, [\from], #4
    .else
        ldrsb   r3, [\from]
        vdup.32 \to, r3
    .endif
    vsub.i32 \to, \to, \zero_point
.endm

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

.macro mcu_mve_begin_run symbol, left_zero_point, right_zero_point, multiplier, format:vararg
    mcu_function \symbol
    mcu_mve_output_format \format
    push    {r4-r9, lr}
    mcu_mve_constant r4, \left_zero_point
    mcu_mve_constant r5, \right_zero_point
    mcu_mve_constant r6, \multiplier
    mcu_mve_constant r7, .Lzero_point
.endm

/* Rescales and stores q0, and closes the loop that starts at the label 1. */
.macro mcu_mve_end_run symbol, left, right
    mcu_mve_scale_by q0, r6, \left, 1, \right, (.Llow < .Lzero_point)
    mcu_mve_narrow q0, r7, q2
    vstrb.32 q0, [r2], #4
    letp    lr, 1b
    pop     {r4-r9, pc}
    .size \symbol, . - \symbol
.endm

/* A term's multiplier is 0 where its shift to the left is all that it needs. */
.macro mcu_mve_add_run symbol, subtracts, a_moves, b_moves, a_multiplier, a_left, a_right, a_ties, \
        b_multiplier, b_left, b_right, b_ties, left, right, constants:vararg
    mcu_mve_begin_run \symbol, \constants
    mcu_mve_constant r8, \a_multiplier
    mcu_mve_constant r9, \b_multiplier
    dlstp.32 lr, r3
1:
    mcu_mve_load_centred q0, r0, \a_moves, r4
    mcu_mve_scale_by q0, r8, \a_left, \a_multiplier, \a_right, \a_ties
    mcu_mve_load_centred q1, r1, \b_moves, r5
    mcu_mve_scale_by q1, r9, \b_left, \b_multiplier, \b_right, \b_ties
    .if \subtracts
        vsub.i32 q0, q0, q1
    .else
        vadd.i32 q0, q0, q1
    .endif
    mcu_mve_end_run \symbol, \left, \right
.endm

.macro mcu_mve_mul_run symbol, a_moves, b_moves, left, right, constants:vararg
    mcu_mve_begin_run \symbol, \constants
    dlstp.32 lr, r3
1:
    mcu_mve_load_centred q0, r0, \a_moves, r4
    mcu_mve_load_centred q1, r1, \b_moves, r5
    vmul.i32 q0, q0, q1
    mcu_mve_end_run \symbol, \left, \right
.endm
