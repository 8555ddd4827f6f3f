/* The loop of add.h, by the method of ../portable/add.h. Every constant is in the code. */
#ifndef MCU_THUMB1_ADD_INC
#define MCU_THUMB1_ADD_INC

#include "requantize.inc"

/* Builds a positive number of up to 32 bits, a byte at a time. */
.macro mcu_thumb1_word to, value
    movs    \to, #(((\value) >> 24) & 255)
    .irp place, 16, 8, 0
        lsls    \to, \to, #8
        adds    \to, #(((\value) >> \place) & 255)
    .endr
.endm

/* Takes the element r3 of the array whose address is on the stack at `array` to the fine scale.
 * `upper` and `lower` are registers that hold the parts of `multiplier`. Changes r1. */
.macro mcu_thumb1_term to, array, upper, lower, zero_point, multiplier, right_shift
    ldr     \to, [sp, #\array]
    ldrsb   \to, [\to, r3]
    mcu_thumb1_add \to, (-(\zero_point))
    .if \multiplier == (1 << 30) && \right_shift <= 19
        /* A power of two, as the operand with the larger scale has, rounds nothing. */
        lsls    \to, \to, #(19 - \right_shift)
    .else
        mov     r1, \lower
        muls    r1, \to, r1
        mov     r6, \upper
        muls    \to, r6, \to
        asrs    r1, r1, #11
        adcs    \to, r1
        .if \right_shift
            asrs    r1, \to, #31
            adds    \to, \to, r1
            movs    r1, #0
            asrs    \to, \to, #\right_shift
            adcs    \to, r1
        .endif
    .endif
.endm

.macro mcu_thumb1_term_parts upper, lower, multiplier
    mcu_thumb1_word r4, (\multiplier >> 11)
    mov     \upper, r4
    mcu_thumb1_word r4, (\multiplier & 2047)
    mov     \lower, r4
.endm

/* Defines an mcu_add_loop_t. Each operand has a zero point, a multiplier and a right shift. */
.macro mcu_thumb1_add_loop symbol, subtracts, zero_a, multiplier_a, shift_a, zero_b, \
        multiplier_b, shift_b, multiplier, right_shift, zero_point, low, high, unshifted
    mcu_thumb1_format \zero_point, \low, \high, \unshifted
    mcu_thumb1_enter \symbol
    mcu_spill r0, r1, r2, r3
    mcu_thumb1_term_parts r8, r9, \multiplier_a
    mcu_thumb1_term_parts r10, r11, \multiplier_b
    mcu_thumb1_word r5, \multiplier
    mcu_thumb1_split
    mcu_thumb1_constant r7, (.Lzero_point - .Llow)
    mov     r12, r3
    movs    r3, #0
1:
    mcu_thumb1_term r0, 0, r8, r9, \zero_a, \multiplier_a, \shift_a
    mcu_thumb1_term r2, 4, r10, r11, \zero_b, \multiplier_b, \shift_b
    .if \subtracts
        subs    r0, r0, r2
    .else
        adds    r0, r0, r2
    .endif
    movs    r6, #\right_shift
    mcu_thumb1_requantize
    ldr     r1, [sp, #8]
    strb    r0, [r1, r3]
    adds    r3, #1
    cmp     r3, r12
    bne     1b
    mcu_thumb1_leave \symbol, 16
.endm

#endif
