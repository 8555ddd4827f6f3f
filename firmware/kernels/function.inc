/* Assembler functions and their stack frames, for any Cortex-M. */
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

/* Call frame information goes to .debug_frame, which takes no flash. The EHABI's tables take
 * 8 bytes or more for each function, so they are written only under -DMCU_UNWIND_TABLES. */
.cfi_sections .debug_frame

/* Starts code that is entered by a call, and so has a frame of its own. */
.macro mcu_begin_frame
    .cfi_startproc
#ifdef MCU_UNWIND_TABLES
    .fnstart
#endif
    .set .Lframe_bytes, 0
.endm

.macro mcu_end_frame
#ifdef MCU_UNWIND_TABLES
    .fnend
#endif
    .cfi_endproc
.endm

.macro mcu_local_function symbol
    mcu_section \symbol
    .p2align 2
    .type \symbol, %function
    .thumb_func
\symbol:
    mcu_begin_frame
.endm

.macro mcu_function symbol
    .global \symbol
    mcu_local_function \symbol
.endm

.macro mcu_unreq names:vararg
    .irp name, \names
        .unreq \name
    .endr
.endm

/* `names` are the function's aliases of registers. */
.macro mcu_end_function symbol, names:vararg
    mcu_end_frame
    .size \symbol, . - \symbol
    .ifnb \names
        mcu_unreq \names
    .endif
.endm

/* Every change of sp but the POP that returns goes through the macros below, which describe it to
 * unwinders. Lists of registers are in ascending order. */

.macro mcu_grow_frame bytes
    .set .Lframe_bytes, .Lframe_bytes + (\bytes)
    .cfi_def_cfa_offset .Lframe_bytes
.endm

/* Records that the caller's `registers` have just been pushed. */
.macro mcu_describe_saved bytes_each, registers:vararg
    .set .Lsaved_bytes, 0
    .irp name, \registers
        .set .Lsaved_bytes, .Lsaved_bytes + \bytes_each
    .endr
    mcu_grow_frame .Lsaved_bytes
    .set .Lsaved_at, -.Lframe_bytes
    .irp name, \registers
        .cfi_offset \name, .Lsaved_at
        .set .Lsaved_at, .Lsaved_at + \bytes_each
    .endr
.endm

.macro mcu_save registers:vararg
    push    {\registers}
    mcu_describe_saved 4, \registers
#ifdef MCU_UNWIND_TABLES
    .save   {\registers}
#endif
.endm

.macro mcu_save_vfp registers:vararg
    vpush   {\registers}
    mcu_describe_saved 8, \registers
#ifdef MCU_UNWIND_TABLES
    .vsave  {\registers}
#endif
.endm

/* Records that the caller's `registers` have just been popped. */
.macro mcu_describe_restored bytes_each, registers:vararg
    .irp name, \registers
        .set .Lframe_bytes, .Lframe_bytes - \bytes_each
        .cfi_restore \name
    .endr
    mcu_grow_frame 0
.endm

.macro mcu_restore_vfp registers:vararg
    vpop    {\registers}
    mcu_describe_restored 8, \registers
.endm

/* Pushes `registers` as local variables. */
.macro mcu_spill registers:vararg
    push    {\registers}
    .set .Lspilled_bytes, 0
    .irp name, \registers
        .set .Lspilled_bytes, .Lspilled_bytes + 4
    .endr
    mcu_describe_locals .Lspilled_bytes
.endm

.macro mcu_allocate bytes
    sub     sp, sp, #(\bytes)
    mcu_describe_locals (\bytes)
.endm

.macro mcu_describe_locals bytes
    mcu_grow_frame (\bytes)
#ifdef MCU_UNWIND_TABLES
    .pad    #(\bytes)
#endif
.endm

.macro mcu_release bytes
    add     sp, sp, #(\bytes)
    mcu_grow_frame (-(\bytes))
.endm

#endif
