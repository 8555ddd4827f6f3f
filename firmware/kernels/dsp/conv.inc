/* The inner loops of conv.h.
 *
 * A tile holds the windows of four pixels as int16. It is a list of steps, and a step is one word
 * for each pixel, with two inputs in it. */
#ifndef MCU_DSP_CONV_INC
#define MCU_DSP_CONV_INC

#include "function.inc"
#include "pair.inc"
#include "requantize.inc"

.set .Lstep_bytes, 16

/* Four inputs make two steps: the even bytes, then the odd ones. */
.macro mcu_widen_word word
    sxtb16  even, \word
    sxtb16  \word, \word, ror #8
    str     \word, [to, #.Lstep_bytes]
    str     even, [to], #(2 * .Lstep_bytes)
.endm

.macro mcu_widen_eight
    ldr     first, [from], #4
    ldr     second, [from], #4
    mcu_widen_word first
    mcu_widen_word second
.endm

.macro mcu_widen_compare
    cmp     from, end
.endm

/* Defines an mcu_conv_widen_t for runs of `length` inputs. It reads no byte beyond them. */
.macro mcu_conv_widen symbol, length
    to      .req r0
    from    .req r1
    pixels  .req r2
    stride  .req r3
    even    .req r4
    end     .req r5
    first   .req r12
    second  .req lr

    mcu_function \symbol
    push    {r4, r5, lr}
    mcu_add stride, stride, -\length, even
1:
    .if \length / 8 > 4
        mcu_add end, from, (\length / 8 * 8), even
    .endif
    mcu_repeat (\length / 8), 4, mcu_widen_eight, mcu_widen_compare
    .if \length & 4
        ldr     first, [from], #4
        mcu_widen_word first
    .endif
    .if \length & 2
        ldrh    first, [from], #2
        orr     first, first, first, lsl #8
        sxtb16  first, first
        str     first, [to], #.Lstep_bytes
    .endif
    .if \length & 1
        ldrsb   first, [from], #1           /* the upper half meets a weight of zero */
        str     first, [to], #.Lstep_bytes
    .endif
    add     from, from, stride
    mcu_add to, to, (4 - (\length + 1) / 2 * .Lstep_bytes), even
    subs    pixels, pixels, #1
    bne     1b
    pop     {r4, r5, pc}
    mcu_end_function \symbol, to, from, pixels, stride, even, end, first, second
.endm

/* Adds one step to the sums of two channels. The first step adds to the bias instead, which is in
 * the sum that is written last. Loads are kept together, so that they pipeline. */
.macro mcu_conv_step a0=sum_a0, b0=sum_b0, a1=sum_a1, b1=sum_b1, a2=sum_a2, b2=sum_b2, a3=sum_a3
    ldr     weights_a, [stream], #4
    .if .Lpixels == 1
        ldr     x0, [tile], #.Lstep_bytes
    .else
        ldr     x1, [tile, #4]
        ldr     x0, [tile], #8
    .endif
    mcu_pair_unpack weights_a, weights_b
    smlad   sum_a0, x0, weights_a, \a0
    smlad   sum_b0, x0, weights_b, \b0
    .if .Lpixels == 4
        smlad   sum_a1, x1, weights_a, \a1
        smlad   sum_b1, x1, weights_b, \b1
        ldm     tile!, {x0, x1}
        smlad   sum_a2, x0, weights_a, \a2
        smlad   sum_b2, x0, weights_b, \b2
        smlad   sum_a3, x1, weights_a, \a3
        smlad   sum_b3, x1, weights_b, sum_b3
    .endif
.endm

.macro mcu_conv_compare
    ldr     x0, [sp, #.Ltile_end]
    cmp     tile, x0
.endm

/* Stores channel `side` of each pixel, and moves `output` to the next channel. */
.macro mcu_conv_store side, channels
    .irp pixel, 3, 2, 1
        .if \pixel < .Lpixels
            mcu_requantize sum_\side\pixel, multiplier, shifts, spare
            strb    sum_\side\pixel, [output, #(\pixel * \channels)]
        .endif
    .endr
    mcu_requantize sum_\side\()0, multiplier, shifts, spare
    strb    sum_\side\()0, [output], #1
.endm

/* Defines an mcu_conv_multiply_t, which makes every channel of 4 pixels or of 1.
 *
 * For each pair of channels the stream has: bias, a word a step, correction, shifts and two
 * multipliers. */
.macro mcu_conv_multiply symbol, pixels, steps, channels, blended, format:vararg
    tile        .req r0
    x0          .req r1
    stream      .req r2
    x1          .req r3
    weights_a   .req r4
    weights_b   .req r5
    sum_a0      .req r6
    sum_b0      .req r7
    sum_a1      .req r8
    sum_b1      .req r9
    sum_a2      .req r10
    sum_b2      .req r11
    sum_a3      .req r12
    sum_b3      .req lr
    /* Between one pair's last step and the next pair's first. */
    output      .req r1
    spare       .req r3
    multiplier  .req r4
    shifts      .req r5
    /* On the stack. */
    .set .Ltile, 0
    .set .Loutput, 4
    .set .Loutput_end, 8
    .set .Ltile_end, 12

    .set .Lpixels, \pixels
    .set .Lblended, \blended
    mcu_output_format \format

    mcu_function \symbol
    push    {r4-r11, lr}
    mcu_add r3, output, \channels, r3
    mcu_add r4, tile, (\steps * .Lstep_bytes), r4
    push    {r0, r1, r3, r4}
1:
    ldr     sum_b3, [stream], #4
    mcu_conv_step sum_b3, sum_b3, sum_b3, sum_b3, sum_b3, sum_b3, sum_b3
    .if \pixels == 4
        mcu_repeat (\steps - 1), 16, mcu_conv_step, mcu_conv_compare
    .else
        mcu_repeat (\steps - 1), 8, mcu_conv_step, mcu_conv_compare
    .endif

    ldr     shifts, [stream, #4]
    ldr     multiplier, [stream, #8]
    ldr     spare, [stream], #12
    ldr     output, [sp, #.Loutput]
    .irp pixel, 0, 1, 2, 3
        .if \pixel < \pixels
            mcu_pair_finish sum_a\pixel, sum_b\pixel, spare
        .endif
    .endr
    mcu_conv_store a, \channels

    ldr     multiplier, [stream], #4
    ldr     tile, [sp, #.Ltile]
    ldr     sum_a0, [sp, #.Loutput_end]
    .if \channels & 1
        cmp     output, sum_a0
        beq     2f
    .endif
    lsrs    shifts, shifts, #8
    mcu_conv_store b, \channels
    str     output, [sp, #.Loutput]
    cmp     output, sum_a0
    bne     1b
2:
    add     sp, sp, #16
    pop     {r4-r11, pc}
    mcu_end_function \symbol, tile, x0, x1, stream, weights_a, weights_b, output, spare, \
        multiplier, shifts, sum_a0, sum_b0, sum_a1, sum_b1, sum_a2, sum_b2, sum_a3, sum_b3
.endm

#endif
