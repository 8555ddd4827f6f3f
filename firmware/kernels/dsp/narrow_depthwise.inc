/* The inner loop of narrow_depthwise.h. One load brings a tap of four adjacent channels. */
#ifndef MCU_DSP_NARROW_DEPTHWISE_INC
#define MCU_DSP_NARROW_DEPTHWISE_INC

#include "function.inc"
#include "requantize.inc"

/* Defines an mcu_depthwise_pixel_t.
 *
 * For each four channels the stream has: four biases, a word a tap, shifts and four multipliers. */
.macro mcu_depthwise_pixel symbol, channels, input_zero_point, format:vararg
    input           .req r0
    output          .req r1
    stream          .req r2
    taps            .req r3
    next_tap        .req r4
    tap             .req r5
    x_odd           .req r6
    weights_odd     .req r7
    x_even          .req r8
    weights_even    .req r9
    sum0            .req r10
    sum1            .req r11
    sum2            .req r12
    sum3            .req lr
    /* Between one group's last tap and the next group's first. */
    output_end      .req r4
    shifts          .req r5
    multiplier      .req r6
    spare           .req r7

    mcu_output_format \format

    mcu_function \symbol
    push    {r4-r11, lr}
    mcu_add output_end, output, \channels, spare
    push    {output_end}
1:
    mov     next_tap, taps
    ldm     stream!, {sum0, sum1, sum2, sum3}
    ldr     tap, [next_tap], #4
    cmn     tap, #1                         /* MCU_LINE_PADDING */
    beq     5f
2:
    ldr     x_odd, [input, tap]
3:
    ldr     weights_odd, [stream], #4
    ldr     tap, [next_tap], #4
    sxtb16  x_even, x_odd
    sxtb16  x_odd, x_odd, ror #8
    sxtb16  weights_even, weights_odd
    sxtb16  weights_odd, weights_odd, ror #8
    smlabb  sum0, x_even, weights_even, sum0
    smlabb  sum1, x_odd, weights_odd, sum1
    smlatt  sum2, x_even, weights_even, sum2
    smlatt  sum3, x_odd, weights_odd, sum3
    cmn     tap, #1                         /* above is an input, below is MCU_LINE_END */
    bgt     2b
    beq     5f

    ldr     output_end, [sp]
    ldr     shifts, [stream], #4
    .irp channel, 0, 1, 2, 3
        .if \channel > 0 && \channel == (\channels & 3)
            cmp     output, output_end
            beq     4f
        .endif
        ldr     multiplier, [stream], #4
        .if \channel > 0
            lsrs    shifts, shifts, #8
        .endif
        mcu_requantize sum\channel, multiplier, shifts, spare
        strb    sum\channel, [output], #1
    .endr
    adds    input, input, #4
    cmp     output, output_end
    bne     1b
4:
    add     sp, sp, #4
    pop     {r4-r11, pc}
5:
    mov     x_odd, #((\input_zero_point & 0xff) * 0x01010101)
    b       3b
    mcu_end_function \symbol, input, output, stream, taps, next_tap, tap, x_odd, x_even, spare, \
        weights_odd, weights_even, sum0, sum1, sum2, sum3, output_end, shifts, multiplier
.endm

#endif
