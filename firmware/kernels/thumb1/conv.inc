/* The inner loop of conv.h: the method of ../portable/conv.h, with the halves left signed.
 *
 * The lower half then borrows from the upper just when its top bit is set. ASRS drops that bit
 * into the carry, and ADCS pays it back. For each two inputs, the tile has two words for pixels
 * A and B, and then two for C and D. It starts at a multiple of 8. */
#ifndef MCU_THUMB1_CONV_INC
#define MCU_THUMB1_CONV_INC

#include "job.inc"

/* r5 = the input at index r4 of two pixels. */
.macro mcu_thumb1_pair lower, upper
    ldrsb   r5, [\lower, r4]
    ldrsb   r6, [\upper, r4]
    lsls    r6, r6, #16
    adds    r5, r5, r6
.endm

.macro mcu_thumb1_fill_tile
    ldr     r0, [sp, #.Ljob_sources_end]
    mov     r9, r0
    ldr     r0, [sp, #.Ljob_offset]
    ldr     r1, [sp, #.Ljob_depth]
    adds    r1, r1, r0
    mov     r10, r0
    mov     r11, r1
    ldr     r7, [sp, #.Ljob_tile]
    ldr     r4, [sp, #.Ljob_sources]
1:
    ldm     r4!, {r0-r3}
    mov     r8, r4
    mov     r4, r10
2:
    mcu_thumb1_pair r0, r1
    stm     r7!, {r5}
    mcu_thumb1_pair r2, r3
    str     r5, [r7, #4]
    lsls    r5, r7, #29
    bne     3f
    adds    r7, #8
3:
    adds    r4, #1
    cmp     r4, r11
    bne     2b
    mov     r4, r8
    cmp     r4, r9
    bne     1b
.endm

/* Adds r2 * r4 + r3 * r5 to the sums of two pixels. */
.macro mcu_thumb1_accumulate whole, upper
    muls    r2, r4, r2
    muls    r3, r5, r3
    adds    r2, r2, r3
    .if .Llowered
        add     r2, lr
    .endif
    add     \whole, r2
    asrs    r2, r2, #16
    adcs    \upper, r2
.endm

/* Two inputs of four pixels. A channel's weights are 8 bytes apart, which is how far each LDM
 * moves r7. So r7 walks both, with r6 as the distance from the tile to the weights. Two
 * nibbles share the first byte, so a group has twice the channels. */
.macro mcu_thumb1_conv_step
    ldrsb   r4, [r6, r7]
    ldm     r7!, {r2, r3}
    .if .Lnibbles
        asrs    r5, r4, #4
        lsls    r4, r4, #28
        asrs    r4, r4, #28
    .else
        ldrsb   r5, [r6, r7]
    .endif
    mcu_thumb1_accumulate r8, r0
    ldm     r7!, {r2, r3}
    mcu_thumb1_accumulate r10, r1
.endm

/* Leaves the lower pixel's sum in `whole`, and the upper's in `to`. */
.macro mcu_thumb1_separate whole, upper, to
    mov     \to, \upper
    lsls    \upper, \upper, #16
    negs    \upper, \upper
    add     \whole, \upper
.endm

/* Defines an mcu_inner_loop_t. Only two weights of -128 can make a half reach 32768; for layers
 * with such a pair, `lowered` takes 1 from each half at each step, and the bias puts it back. */
.macro mcu_thumb1_conv symbol, copies, skipped, lowered, nibbles, per_channel, zero_point, low, \
        high, unshifted
    .set .Llowered, \lowered
    .set .Lnibbles, \nibbles
    mcu_thumb1_format \zero_point, \low, \high, \unshifted
    mcu_thumb1_open \symbol, 0
    mcu_thumb1_fill_tile
    .if \lowered
        movs    r0, #1
        lsls    r0, r0, #16
        mvns    r0, r0
        mov     lr, r0
    .endif
    ldr     r0, [sp, #.Ljob_tile]
    ldr     r1, [sp, #.Ljob_group_bytes]
    adds    r0, r0, r1
    mov     r12, r0
    ldr     r6, [sp, #.Ljob_weights]
4:
    str     r6, [sp, #.Ljob_weights]
    ldr     r7, [sp, #.Ljob_tile]
    subs    r6, r6, r7
    mcu_thumb1_bias r0, r1
    movs    r1, r0
    lsls    r2, r0, #16
    adds    r2, r2, r0
    mov     r8, r2
    mov     r10, r2
    mcu_thumb1_loop mcu_thumb1_conv_step, r7, r12, \copies, \skipped
    mcu_thumb1_separate r8, r0, r9
    mcu_thumb1_separate r10, r1, r11
    mcu_thumb1_finish 4b, (3 + \nibbles), \per_channel
    mcu_thumb1_close \symbol, 0
.endm

#endif
