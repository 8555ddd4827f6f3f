/* Opens and closes an assembler function, for any Cortex-M. */
#ifndef MCU_FUNCTION_INC
#define MCU_FUNCTION_INC

.syntax unified
.thumb

.macro mcu_function symbol
    .section .text.\symbol, "ax", %progbits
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
