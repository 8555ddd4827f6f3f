/* Helpers for kernels that use only the instructions of a Cortex-M0. */
#ifndef MCU_THUMB1_FUNCTION_INC
#define MCU_THUMB1_FUNCTION_INC

#if !defined(__thumb__)
#error "These kernels need a Cortex-M. Check -mcpu, or generate the code for another CPU."
#endif

#include "../function.inc"

/* Opens a function, and saves every register that it must. */
.macro mcu_thumb1_enter symbol
    mcu_function \symbol
    mcu_save r4, r5, r6, r7, lr
    mov     r4, r8
    mov     r5, r9
    mov     r6, r10
    mov     r7, r11
    push    {r4-r7}
    mcu_describe_saved 4, r8, r9, r10, r11
#ifdef MCU_UNWIND_TABLES
    .save   {r8-r11}
#endif
.endm

/* Closes one that has taken `bytes` more of the stack. */
.macro mcu_thumb1_leave symbol, bytes
    mcu_release \bytes
    pop     {r4-r7}
    mcu_grow_frame (-16)
    .cfi_register r8, r4
    .cfi_register r9, r5
    .cfi_register r10, r6
    .cfi_register r11, r7
    mov     r8, r4
    mov     r9, r5
    mov     r10, r6
    mov     r11, r7
    pop     {r4-r7, pc}
    mcu_end_function \symbol
.endm

/* Loads a number from -255 to 255. */
.macro mcu_thumb1_constant to, value
    .if (\value) < 0
        movs    \to, #(-(\value))
        negs    \to, \to
    .else
        movs    \to, #(\value)
    .endif
.endm

/* Adds such a number, and sets the flags. */
.macro mcu_thumb1_add to, value
    .if (\value) < 0
        subs    \to, #(-(\value))
    .else
        adds    \to, #(\value)
    .endif
.endm

#endif
