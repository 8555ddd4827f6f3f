/* The inner loop of dense.h, which makes eight channels in each pass over the input.
 *
 * A word holds four channels' weights, each plus 128. They are not unpacked: the word is multiplied
 * as it stands, and again after each shift of 8 bits. Each total, less 256 times the next, is then
 * one channel's. Int4 weights work alike, eight to a word and each plus 8. */
#ifndef MCU_THUMB1_DENSE_INC
#define MCU_THUMB1_DENSE_INC

#include "job.inc"

/* Above the job on the stack. */
.set .Ldense_sums, .Ljob_bytes
.set .Ldense_bytes, 32

.macro mcu_thumb1_dense_word total0, others:vararg
    ldm     r0!, {r3}
    .set .Lweight_shift, 0
    .irp total, \others
        .set .Lweight_shift, .Lweight_shift + .Lweight_bits
        lsrs    r4, r3, #.Lweight_shift
        muls    r4, r2, r4
        add     \total, r4
    .endr
    muls    r3, r2, r3
    add     \total0, r3
.endm

/* Runs the macro `body` on the totals of each word of weights. */
.macro mcu_thumb1_dense_each body
    .if .Lweight_bits == 4
        \body   r5, r6, r7, r8, r9, r10, r11, r12
    .else
        \body   r5, r6, r7, r8
        \body   r9, r10, r11, r12
    .endif
.endm

/* r0 walks the weights, and r1 is the distance from there to the input. */
.macro mcu_thumb1_dense_input
    ldrsb   r2, [r0, r1]
    subs    r1, #(.Lweight_bits - 1)
    mcu_thumb1_dense_each mcu_thumb1_dense_word
.endm

/* Stores the sums of a word's channels at r1, which moves on. */
.macro mcu_thumb1_dense_separate total0, others:vararg
    mov     r2, \total0
    .irp next, \others
        mov     r3, \next
        lsls    r4, r3, #.Lweight_bits
        subs    r2, r2, r4
        stm     r1!, {r2}
        movs    r2, r3
    .endr
    stm     r1!, {r2}
.endm

/* Defines an mcu_inner_loop_t. */
.macro mcu_thumb1_dense symbol, copies, skipped, weight_bits, per_channel, zero_point, low, high, \
        unshifted
    .set .Lweight_bits, \weight_bits
    mcu_thumb1_format \zero_point, \low, \high, \unshifted
    mcu_thumb1_open \symbol, .Ldense_bytes

    /* The job's offset is free to hold what the weights' offsets add to every sum. */
    ldr     r0, [sp, #.Ljob_sources]
    ldr     r0, [r0]
    str     r0, [sp, #.Ljob_sources]
    ldr     r1, [sp, #.Ljob_depth]
    subs    r1, #1
    movs    r2, #0
1:
    ldrsb   r3, [r0, r1]
    adds    r2, r2, r3
    subs    r1, #1
    bpl     1b
    lsls    r2, r2, #(\weight_bits - 1)
    str     r2, [sp, #.Ljob_offset]
2:
    ldr     r0, [sp, #.Ljob_weights]
    ldr     r1, [sp, #.Ljob_group_bytes]
    adds    r1, r1, r0
    str     r1, [sp, #.Ljob_weights]
    mov     lr, r1
    ldr     r1, [sp, #.Ljob_sources]
    subs    r1, r1, r0
    movs    r5, #0
    .irp total, r6, r7, r8, r9, r10, r11, r12
        mov     \total, r5
    .endr
    mcu_thumb1_loop mcu_thumb1_dense_input, r0, lr, \copies, \skipped
    add     r1, sp, #.Ldense_sums
    mov     lr, r1
    mcu_thumb1_dense_each mcu_thumb1_dense_separate

    ldr     r3, [sp, #.Ljob_channel]
    mcu_thumb1_constant r7, (.Lzero_point - .Llow)
    .if \per_channel == 0
        mcu_thumb1_scale 0
    .endif
3:
    .if \per_channel
        mcu_thumb1_scale 1
    .endif
    mov     r1, lr
    ldm     r1!, {r0}
    mov     lr, r1
    mcu_thumb1_bias r2, r1
    ldr     r1, [sp, #.Ljob_offset]
    adds    r0, r0, r2
    subs    r0, r0, r1
    mcu_thumb1_requantize
    ldr     r1, [sp, #.Ljob_outputs]
    strb    r0, [r1, r3]
    adds    r3, #1
    ldr     r0, [sp, #.Ljob_channels]
    cmp     r3, r0
    beq     4f
    lsls    r0, r3, #29
    bne     3b
    str     r3, [sp, #.Ljob_channel]
    b       2b
4:
    mcu_thumb1_close \symbol, .Ldense_bytes
.endm

#endif
