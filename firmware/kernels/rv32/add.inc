/* Int8 ADD and SUB by an affine formula, which the compiler has checked on every pair of inputs. */
#ifndef MCU_RV32_ADD_INC
#define MCU_RV32_ADD_INC

#include "function.inc"

#define ADD_LEFT_SLOPE t0
#define ADD_RIGHT_SLOPE t1
#define ADD_INTERCEPT t2
#define ADD_FRACTION_BITS t3
#define ADD_LOW t4
#define ADD_HIGH t5

/* With an input at the top of its word, MULH gives slope * input >> 8. */
.macro mcu_rv32_add_elements count
    .set .Lat, 0
    .rept \count
        lb      a0, .Lat(a1)
        lb      a5, .Lat(a2)
        slli    a0, a0, 24
        slli    a5, a5, 24
        mulh    a0, a0, ADD_LEFT_SLOPE
        mulh    a5, a5, ADD_RIGHT_SLOPE
        add     a0, a0, ADD_INTERCEPT
        add     a0, a0, a5
        sra     a0, a0, ADD_FRACTION_BITS
        mcu_rv32_at_least a0, ADD_LOW
        mcu_rv32_at_most a0, ADD_HIGH
        sb      a0, .Lat(a3)
        .set .Lat, .Lat + 1
    .endr
    .irp pointer, a1, a2, a3
        addi    \pointer, \pointer, \count
    .endr
.endm

/* An mcu_rv32_add_t. */
.macro mcu_rv32_add symbol
    mcu_rv32_function \symbol
    .set .Lat, 0
    .irp field, ADD_LEFT_SLOPE, ADD_RIGHT_SLOPE, ADD_INTERCEPT, ADD_FRACTION_BITS, ADD_LOW, ADD_HIGH
        lw      \field, .Lat(a0)
        .set .Lat, .Lat + 4
    .endr
    add     a6, a1, a4
    andi    a4, a4, -4
    beqz    a4, 2f
    add     a4, a4, a1
1:  mcu_rv32_add_elements 4
    bne     a1, a4, 1b
    beq     a1, a6, 3f
2:  mcu_rv32_add_elements 1
    bne     a1, a6, 2b
3:  ret
    mcu_rv32_end_function \symbol
.endm

#endif
