/* Maxima of 16 channels at a time, and averages of 8, whose sums must fit in int16. */
#include "vector.inc"

/* Leaves half of the window's size in r10, and 2^31 over its size, rounded up, in each word of q3. */
.macro mcu_mve_prepare_division
    sub     r10, end_of_lines, lines
    lsr     r10, #2
    mul     r10, r10, columns
    mvn     r12, #0x80000000
    udiv    r12, r12, r10
    add     r12, #1
    vdup.32 q3, r12
    lsr     r10, #1
.endm

/* Divides the sums in q0, with halves rounded away from zero. A magnitude is under 2^16 and the
 * size at most 2^8, so the reciprocal's error cannot reach the next whole number. */
.macro mcu_mve_divide
    vabs.s16 q1, q0
    vadd.i16 q1, q1, r10
    vshllt.u16 q2, q1, #1
    vshllb.u16 q1, q1, #1
    vmulh.u32 q2, q2, q3
    vmulh.u32 q1, q1, q3
    vmovnt.i32 q1, q2
    vshr.s16 q2, q0, #15
    veor    q1, q1, q2
    vsub.i16 q0, q1, q2
.endm

/* Writes an mcu_mve_pool_pixels_t. Strides are in bytes. */
.macro mcu_mve_pool_pixels symbol, averages, depth, tap_stride, pixel_stride, low, high
    mcu_function \symbol
    mcu_mve_output_format 0, \low, \high
    .set .Llanes, 16 >> \averages
    input           .req r0
    output          .req r1
    line            .req r2
    tap             .req r3
    lines           .req r4
    end_of_lines    .req r5
    columns         .req r6
    pixels          .req r7
    channels        .req r8
    stride          .req r9

    mcu_save r4, r5, r6, r7, r8, r9, r10, lr
    ldm     r2, {r4-r7}
    mcu_mve_constant stride, \tap_stride
    .if \averages
        mcu_mve_prepare_division
    .endif

.Lnext_pixel\@:
    mcu_mve_constant channels, \depth
.Lnext_vector\@:
    .if \averages
        mcu_mve_repeat_byte q0, 0
    .else
        mcu_mve_repeat_byte q0, -128
    .endif
    mov     line, lines
.Lnext_line\@:
    ldr     tap, [line], #4
    add     tap, input
    dls     lr, columns
.Lnext_tap\@:
    .if \averages
        vldrb.s16 q1, [tap]
        add     tap, stride
        vadd.i16 q0, q0, q1
    .else
        vldrb.u8 q1, [tap]
        add     tap, stride
        vmax.s8 q0, q0, q1
    .endif
    le      lr, .Lnext_tap\@
    cmp     line, end_of_lines
    bne     .Lnext_line\@

    .if \averages
        mcu_mve_divide
        mcu_mve_clamp q0, q1
        vctp.16 channels
        vpst
        vstrbt.16 q0, [output], #8
    .else
        mcu_mve_clamp q0, q1
        vctp.8  channels
        vpst
        vstrbt.8 q0, [output], #16
    .endif
    add     input, #.Llanes
    subs    channels, #.Llanes
    bgt     .Lnext_vector\@

    add     output, channels        /* back over the lanes that were not stored */
    mcu_add input, input, (\pixel_stride - (\depth + .Llanes - 1) / .Llanes * .Llanes), r12
    subs    pixels, #1
    bne     .Lnext_pixel\@
    pop     {r4-r10, pc}
    mcu_end_function \symbol, input, output, line, tap, lines, end_of_lines, columns, pixels, \
        channels, stride
.endm
