/* The inner loop of depthwise.h. */
#ifndef MCU_THUMB1_DEPTHWISE_INC
#define MCU_THUMB1_DEPTHWISE_INC

#include "job.inc"

/* One tap of four pixels, for the input channel r5. A channel's weights are 16 bytes apart, as a
 * tap's sources are. So r7 walks both, with r6 as the distance from the sources to the weights. */
.macro mcu_thumb1_depthwise_tap
    ldrsb   r4, [r6, r7]
    ldm     r7!, {r0-r3}
    .irp value, r0, r1, r2, r3
        ldrsb   \value, [\value, r5]
        muls    \value, r4, \value
    .endr
    add     r8, r0
    add     r9, r1
    add     r10, r2
    add     r11, r3
.endm

/* Defines an mcu_inner_loop_t. `multiplies` says that an input channel has several outputs. */
.macro mcu_thumb1_depthwise symbol, copies, skipped, multiplies, per_channel, zero_point, low, \
        high, unshifted
    mcu_thumb1_format \zero_point, \low, \high, \unshifted
    mcu_thumb1_open \symbol, 0
    ldr     r0, [sp, #.Ljob_sources_end]
    mov     r12, r0
    .if \multiplies
        movs    r0, #0
        mov     lr, r0
    .endif
    ldr     r6, [sp, #.Ljob_weights]
1:
    str     r6, [sp, #.Ljob_weights]
    ldr     r7, [sp, #.Ljob_sources]
    subs    r6, r6, r7
    ldr     r5, [sp, #.Ljob_offset]
    .if \multiplies
        /* lr gains `depth` for each output, and the input moves on when it reaches `channels`. */
        ldr     r0, [sp, #.Ljob_depth]
        ldr     r1, [sp, #.Ljob_channels]
        add     lr, r0
        cmp     r1, lr
        bne     2f
        movs    r0, #0
        mov     lr, r0
    .endif
    adds    r0, r5, #1
    str     r0, [sp, #.Ljob_offset]
2:
    mcu_thumb1_bias r0, r1
    .irp sum, r8, r9, r10, r11
        mov     \sum, r0
    .endr
    mcu_thumb1_loop mcu_thumb1_depthwise_tap, r7, r12, \copies, \skipped
    mcu_thumb1_finish 1b, 4, \per_channel
    mcu_thumb1_close \symbol, 0
.endm

#endif
