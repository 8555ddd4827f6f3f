/* What the inner loops that take an mcu_job_t share. They use only what a Cortex-M0 has. */
#ifndef MCU_THUMB1_JOB_INC
#define MCU_THUMB1_JOB_INC

#include "requantize.inc"

/* A function works on its own copy of the job, at the stack pointer. */
.set .Ljob_outputs, 0
.set .Ljob_sources, 16
.set .Ljob_sources_end, 20
.set .Ljob_offset, 24
.set .Ljob_depth, 28
.set .Ljob_channels, 32
.set .Ljob_weights, 36
.set .Ljob_group_bytes, 40
.set .Ljob_biases, 44
.set .Ljob_tile, 52
/* In the copy, the requantisation's first two members replace its address. */
.set .Ljob_multipliers, 48
.set .Ljob_shifts, 56
.set .Ljob_channel, 60
.set .Ljob_bytes, 64

/* Opens a function whose argument is a job, with `extra` bytes of stack above the copy. */
.macro mcu_thumb1_open symbol, extra
    mcu_thumb1_enter \symbol
    mcu_allocate (.Ljob_bytes + \extra)
    mov     r1, sp
    .rept 2
        ldm     r0!, {r2-r7}
        stm     r1!, {r2-r7}
    .endr
    ldm     r0!, {r2, r3}
    ldr     r4, [r2, #4]
    ldr     r2, [r2]
    movs    r5, #0
    stm     r1!, {r2-r5}
.endm

.macro mcu_thumb1_close symbol, extra
    mcu_thumb1_leave \symbol, (.Ljob_bytes+\extra)
.endm

/* Runs the macro `body` until the register `moving` meets `end`, from `copies` copies of it. The
 * first pass leaves out `skipped` of them. Up to five must fit in the 256 bytes that BNE spans. */
.macro mcu_thumb1_loop body, moving, end, copies, skipped
    .if \skipped
        b       .Lenter\@
    .endif
.Lagain\@:
    .rept \skipped
        \body
    .endr
.Lenter\@:
    .rept \copies - \skipped
        \body
    .endr
    cmp     \moving, \end
    .if \copies <= 5
        bne     .Lagain\@
    .else
        beq     .Lended\@
        b       .Lagain\@
.Lended\@:
    .endif
.endm

/* Loads the next channel's bias. */
.macro mcu_thumb1_bias bias, spare
    ldr     \spare, [sp, #.Ljob_biases]
    ldm     \spare!, {\bias}
    str     \spare, [sp, #.Ljob_biases]
.endm

/* Sets r4 to r6 for mcu_thumb1_requantize, for the channel in r3. Changes r1. */
.macro mcu_thumb1_scale per_channel
    ldr     r5, [sp, #.Ljob_multipliers]
    ldr     r6, [sp, #.Ljob_shifts]
    .if \per_channel
        lsls    r1, r3, #2
        ldr     r5, [r5, r1]
        ldrsb   r6, [r6, r3]
    .else
        movs    r1, #0
        ldr     r5, [r5]
        ldrsb   r6, [r6, r1]
    .endif
    negs    r6, r6
    mcu_thumb1_split
.endm

/* Stores a channel of four pixels from the sums in r8 to r11. Then, while channels remain, goes to
 * `again` with the weights moved on. `group_bits` is the logarithm of the channels in a group. */
.macro mcu_thumb1_finish again, group_bits, per_channel
    ldr     r3, [sp, #.Ljob_channel]
    mcu_thumb1_scale \per_channel
    mcu_thumb1_constant r7, (.Lzero_point - .Llow)
    .irp sum, 8, 9, 10, 11
        mov     r0, r\sum
        mcu_thumb1_requantize
        ldr     r1, [sp, #(.Ljob_outputs + 4 * (\sum - 8))]
        strb    r0, [r1, r3]
    .endr

    adds    r3, #1
    ldr     r0, [sp, #.Ljob_channels]
    cmp     r3, r0
    beq     .Ldone\@
    str     r3, [sp, #.Ljob_channel]
    ldr     r6, [sp, #.Ljob_weights]
    adds    r6, #1
    lsls    r3, r3, #(32 - \group_bits)
    bne     .Lsame_group\@
    ldr     r0, [sp, #.Ljob_group_bytes]
    adds    r6, r6, r0
    subs    r6, #(1 << \group_bits)
.Lsame_group\@:
    b       \again
.Ldone\@:
.endm

#endif
