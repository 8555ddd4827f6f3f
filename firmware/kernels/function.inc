/* Opens and closes an assembler function, for any Cortex-M. */
#ifndef MCU_FUNCTION_INC
#define MCU_FUNCTION_INC

.syntax unified
.thumb

/* The project's choice, or else one that the linker can drop with the function. */
.macro mcu_section symbol
#ifdef MCU_CODE_SECTION
    .section MCU_CODE_SECTION, "ax", %progbits
#else
    .section .text.\symbol, "ax", %progbits
#endif
.endm

.macro mcu_function symbol
    mcu_section \symbol
    .p2align 2
    .global \symbol
    .type \symbol, %function
    .thumb_func
\symbol:
.endm

.macro mcu_end_function symbol, names:vararg
    .size \symbol, . - \symbol
    .irp name, \names
        .unreq \name
    .endr
.endm

#endif
