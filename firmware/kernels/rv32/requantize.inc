/* From sums to int8, by the two words that backend/variants/rv32/filters.py gives each channel.
 *
 * The first is twice the multiplier, and so has its top bit set. The second has the right shift r,
 * plus 1, in its low five bits, and above them the addend 1 + 2^r + (zero_point << r + 1).
 * q = MULHSU(2 * sum, 2 * multiplier) has one bit more than the reference's first rounding keeps.
 * So (q + addend) >> r + 1 does both roundings. Below zero, taking 2 from q turns halves away from it.
 *
 * A channel whose numbers do not fit that form has its plain multiplier and shift instead. */
#ifndef MCU_RV32_REQUANTIZE_INC
#define MCU_RV32_REQUANTIZE_INC

#include "function.inc"

#define R_TABLE s0
#define R_VALUE s1
#define R_SCALE t3
#define R_SHIFT t4
#define R_ADDEND t5
#define R_LOW t6
#define R_HIGH s11

#define FRAME_TABLE_END FRAME_LOCALS
#define FRAME_ZERO_POINT (FRAME_LOCALS + 4)
/* The first of five words that are left to the kernel. */
#define FRAME_FREE (FRAME_LOCALS + 8)

/* Opens a function whose first argument is an mcu_filters_t. */
.macro mcu_rv32_enter_filters symbol
    mcu_rv32_enter \symbol
    lw      R_TABLE, 0(a0)
    lw      R_VALUE, 4(a0)
    lw      R_ADDEND, 8(a0)
    lw      R_LOW, 12(a0)
    lw      R_HIGH, 16(a0)
    add     R_VALUE, R_VALUE, R_TABLE
    sw      R_VALUE, FRAME_TABLE_END(sp)
    sw      R_ADDEND, FRAME_ZERO_POINT(sp)
.endm

/* Goes back to `again` until the table ends, and closes the function. */
.macro mcu_rv32_leave_filters symbol, again
    lw      R_VALUE, FRAME_TABLE_END(sp)
    bne     R_TABLE, R_VALUE, \again
    mcu_rv32_leave \symbol
.endm

.macro mcu_rv32_load_scale offset
    lw      R_SCALE, (\offset)(R_TABLE)
    lw      R_SHIFT, (\offset + 4)(R_TABLE)
.endm

/* Into R_VALUE, once R_ADDEND is taken from R_SHIFT. Each sign can meet only one end of the range. */
.macro mcu_rv32_requantize sum
    slli    R_VALUE, \sum, 1
    mulhsu  R_VALUE, R_VALUE, R_SCALE
    bltz    R_VALUE, .Lnegative\@
    add     R_VALUE, R_VALUE, R_ADDEND
    sra     R_VALUE, R_VALUE, R_SHIFT
    bge     R_HIGH, R_VALUE, .Ldone\@
    mv      R_VALUE, R_HIGH
    j       .Ldone\@
.Lnegative\@:
    addi    R_VALUE, R_VALUE, -2
    add     R_VALUE, R_VALUE, R_ADDEND
    sra     R_VALUE, R_VALUE, R_SHIFT
    bge     R_VALUE, R_LOW, .Ldone\@
    mv      R_VALUE, R_LOW
.Ldone\@:
.endm

/* The same for a plain multiplier and shift. */
.macro mcu_rv32_requantize_plainly sum
    mv      R_VALUE, \sum
    call    mcu_rv32_rescale
.endm

/* The reference's steps, on R_VALUE, in the caller's frame. It changes R_ADDEND too. */
mcu_rv32_local_function mcu_rv32_rescale
    blez    R_SHIFT, 1f
    sll     R_VALUE, R_VALUE, R_SHIFT
1:  mul     R_ADDEND, R_VALUE, R_SCALE
    mulh    R_VALUE, R_VALUE, R_SCALE
    srli    R_ADDEND, R_ADDEND, 30
    addi    R_ADDEND, R_ADDEND, 1
    srli    R_ADDEND, R_ADDEND, 1
    slli    R_VALUE, R_VALUE, 1
    add     R_VALUE, R_VALUE, R_ADDEND
    bgez    R_SHIFT, 2f
    /* Shifts by all places but one, and halves upwards. Adding the half first could overflow. */
    srai    R_ADDEND, R_VALUE, 31
    add     R_VALUE, R_VALUE, R_ADDEND
    not     R_ADDEND, R_SHIFT
    sra     R_VALUE, R_VALUE, R_ADDEND
    srai    R_ADDEND, R_VALUE, 1
    sub     R_VALUE, R_VALUE, R_ADDEND
2:  lw      R_ADDEND, FRAME_ZERO_POINT(sp)
    add     R_VALUE, R_VALUE, R_ADDEND
    mcu_rv32_at_least R_VALUE, R_LOW
    mcu_rv32_at_most R_VALUE, R_HIGH
    ret
mcu_rv32_end_function mcu_rv32_rescale

#endif
