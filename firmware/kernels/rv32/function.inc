/* Assembler functions and their stack frames, for RV32IM. None touches gp or tp. */
#ifndef MCU_RV32_FUNCTION_INC
#define MCU_RV32_FUNCTION_INC

#include "require.h"

/* A frame has the saved registers, and from here on the function's own variables. */
#define FRAME_LOCALS 52
#define FRAME_BYTES 80

/* Call frame information goes to .debug_frame, which takes no flash. */
#ifndef MCU_UNWIND_TABLES
.cfi_sections .debug_frame
#endif

/* The section is the project's choice, or else one that the linker can drop with the function. */
.macro mcu_rv32_local_function symbol
#ifdef MCU_CODE_SECTION
    .section MCU_CODE_SECTION, "ax", %progbits
#else
    .section .text.\symbol, "ax", %progbits
#endif
    .p2align 2
    .type \symbol, %function
\symbol:
    .cfi_startproc
.endm

.macro mcu_rv32_function symbol
    .global \symbol
    mcu_rv32_local_function \symbol
.endm

.macro mcu_rv32_end_function symbol
    .cfi_endproc
    .size \symbol, . - \symbol
.endm

/* Opens a function that may use all of the other 28 registers. */
.macro mcu_rv32_enter symbol
    mcu_rv32_function \symbol
    addi    sp, sp, -FRAME_BYTES
    .cfi_def_cfa_offset FRAME_BYTES
    .set .Lat, 0
    .irp name, ra, s0, s1, s2, s3, s4, s5, s6, s7, s8, s9, s10, s11
        sw      \name, .Lat(sp)
        .cfi_offset \name, .Lat - FRAME_BYTES
        .set .Lat, .Lat + 4
    .endr
.endm

.macro mcu_rv32_leave symbol
    .set .Lat, 0
    .irp name, ra, s0, s1, s2, s3, s4, s5, s6, s7, s8, s9, s10, s11
        lw      \name, .Lat(sp)
        .cfi_restore \name
        .set .Lat, .Lat + 4
    .endr
    addi    sp, sp, FRAME_BYTES
    .cfi_def_cfa_offset 0
    ret
    mcu_rv32_end_function \symbol
.endm

/* Adds a constant of any size. */
.macro mcu_rv32_advance pointer, bytes, temporary
    .if (\bytes) >= -2048 && (\bytes) < 2048
        addi    \pointer, \pointer, \bytes
    .else
        li      \temporary, \bytes
        add     \pointer, \pointer, \temporary
    .endif
.endm

.macro mcu_rv32_at_least value, low
    bge     \value, \low, .Lenough\@
    mv      \value, \low
.Lenough\@:
.endm

.macro mcu_rv32_at_most value, high
    bge     \high, \value, .Lwithin\@
    mv      \value, \high
.Lwithin\@:
.endm

#endif
