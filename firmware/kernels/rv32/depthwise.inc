/* Int8 depthwise convolution of a strip of up to 12 pixels, one channel at a time.
 *
 * A line's weights are held in registers, and each input is loaded once for all the pixels that use
 * it. Inputs lose their zero point, so padding is simply left out. */
#ifndef MCU_RV32_DEPTHWISE_INC
#define MCU_RV32_DEPTHWISE_INC

#include "requantize.inc"

/* A strip takes the last of these. With over three taps, it leaves the first two for weights. */
#define STRIP_SUMS t0, t1, t2, a7, s2, s3, s4, s5, s6, s7, s8, s9
#define STRIP_MOST_PIXELS 12
#define STRIP_WEIGHTS R_SCALE, R_SHIFT, R_ADDEND, t0, t1
#define STRIP_MOST_WEIGHTS 5

#define STRIP_POINTER a0
#define STRIP_NEXT_LINE a1
#define STRIP_LINES_END a2
#define STRIP_OFFSET a3
#define STRIP_OUTPUT a4
#define STRIP_NEXT_WEIGHTS a5
#define STRIP_ZERO_POINT a6
#define STRIP_PIXEL_BYTES s10
#define STRIP_INPUT ra
#define FRAME_STRIP_LINES FRAME_FREE
#define FRAME_STRIP_SKIPPED (FRAME_FREE + 4)
#define FRAME_STRIP_COPIES (FRAME_FREE + 8)

/* Stores the sums from where it is entered on. All strips share it. */
mcu_rv32_local_function mcu_rv32_finish_strip
    .irp sum, STRIP_SUMS
.Lmcu_rv32_finish_from_\sum:
        mcu_rv32_requantize \sum
        sb      R_VALUE, 0(STRIP_POINTER)
        add     STRIP_POINTER, STRIP_POINTER, STRIP_PIXEL_BYTES
    .endr
    ret
mcu_rv32_end_function mcu_rv32_finish_strip

/* Calls `action` with each pixel's register, and its number in .Lpixel. */
.macro mcu_rv32_each_pixel action, arguments:vararg
    .set .Lpixel, .Lpixels - STRIP_MOST_PIXELS
    .irp sum, STRIP_SUMS
        .if .Lpixel >= 0
            \action \sum, \arguments
        .endif
        .set .Lpixel, .Lpixel + 1
    .endr
.endm

.macro mcu_rv32_strip_start sum, bias
    mv      \sum, \bias
.endm

/* Adds the product of .Lcolumn's input, if the pixel has it under the tap .Ltap. */
.macro mcu_rv32_strip_product sum, weight
    .if .Lpixel * .Lstride + .Ltap * .Ldilation == .Lcolumn
        .if .Lis_loaded == 0
            .set .Lat, .Lcolumn * .Ldepth - .Lmoved
            .if .Lat < -2048 || .Lat >= 2048
                mcu_rv32_advance STRIP_POINTER, (.Lat + 2048), R_VALUE
                .set .Lmoved, .Lmoved + .Lat + 2048
                .set .Lat, -2048
            .endif
            lb      STRIP_INPUT, .Lat(STRIP_POINTER)
            sub     STRIP_INPUT, STRIP_INPUT, STRIP_ZERO_POINT
            .set .Lis_loaded, 1
        .endif
        mul     R_VALUE, STRIP_INPUT, \weight
        add     \sum, \sum, R_VALUE
    .endif
.endm

/* The products of as many taps from .Lfirst_tap on as there are registers for. */
.macro mcu_rv32_strip_taps taps, columns:vararg
    .set .Ltap, .Lfirst_tap
    .irp weight, STRIP_WEIGHTS
        .if .Ltap < \taps
            lb      \weight, (12 + .Ltap)(STRIP_NEXT_WEIGHTS)
        .endif
        .set .Ltap, .Ltap + 1
    .endr
    .irp column, \columns
        .set .Lcolumn, \column
        .set .Lis_loaded, 0
        .set .Ltap, .Lfirst_tap
        .irp weight, STRIP_WEIGHTS
            .if .Ltap < \taps
                mcu_rv32_each_pixel mcu_rv32_strip_product, \weight
            .endif
            .set .Ltap, .Ltap + 1
        .endr
    .endr
.endm

.macro mcu_rv32_strip_store_plainly sum, pointer
    mcu_rv32_requantize_plainly \sum
    sb      R_VALUE, 0(\pointer)
    add     \pointer, \pointer, STRIP_PIXEL_BYTES
.endm

.macro mcu_rv32_strip_store sum, entry
    .if .Lpixel == 0
        call    \entry\()_\sum
    .endif
.endm

/* An mcu_rv32_strip_t. `columns` are those that it reads, counted from its first tap. Each input
 * makes `multiplier` channels, and each channel has `channel_bytes` of the table: its scale, its
 * bias and its weights. */
.macro mcu_rv32_strip symbol, pixels, taps, stride, dilation, depth, multiplier, channel_bytes, \
        columns
    .set .Lpixels, \pixels
    .set .Lstride, \stride
    .set .Ldilation, \dilation
    .set .Ldepth, \depth

    mcu_rv32_enter_filters \symbol
    sw      a1, FRAME_STRIP_LINES(sp)
    sw      a5, FRAME_STRIP_SKIPPED(sp)
    li      STRIP_PIXEL_BYTES, \depth * \multiplier
    .if \multiplier > 1
        li      R_VALUE, \multiplier
        sw      R_VALUE, FRAME_STRIP_COPIES(sp)
    .endif
1:  lw      R_VALUE, 8(R_TABLE)
    lw      STRIP_NEXT_LINE, FRAME_STRIP_LINES(sp)
    lw      STRIP_NEXT_WEIGHTS, FRAME_STRIP_SKIPPED(sp)
    mcu_rv32_each_pixel mcu_rv32_strip_start, R_VALUE
    add     STRIP_NEXT_WEIGHTS, STRIP_NEXT_WEIGHTS, R_TABLE
    beq     STRIP_NEXT_LINE, STRIP_LINES_END, 3f

2:  lw      STRIP_POINTER, 0(STRIP_NEXT_LINE)
    addi    STRIP_NEXT_LINE, STRIP_NEXT_LINE, 4
    add     STRIP_POINTER, STRIP_POINTER, STRIP_OFFSET
    .set .Lmoved, 0
    .set .Lfirst_tap, 0
    .rept (\taps + STRIP_MOST_WEIGHTS - 1) / STRIP_MOST_WEIGHTS
        mcu_rv32_strip_taps \taps, \columns
        .set .Lfirst_tap, .Lfirst_tap + STRIP_MOST_WEIGHTS
    .endr
    addi    STRIP_NEXT_WEIGHTS, STRIP_NEXT_WEIGHTS, \taps
    bne     STRIP_NEXT_LINE, STRIP_LINES_END, 2b

3:  mcu_rv32_load_scale 0
    mv      STRIP_POINTER, STRIP_OUTPUT
    bltz    R_SCALE, 4f
    mcu_rv32_each_pixel mcu_rv32_strip_store_plainly, STRIP_POINTER
    j       5f
4:  srai    R_ADDEND, R_SHIFT, 5
    mcu_rv32_each_pixel mcu_rv32_strip_store, .Lmcu_rv32_finish_from
5:  addi    STRIP_OUTPUT, STRIP_OUTPUT, 1
    mcu_rv32_advance R_TABLE, \channel_bytes, R_VALUE
    .if \multiplier > 1
        lw      R_VALUE, FRAME_STRIP_COPIES(sp)
        addi    R_VALUE, R_VALUE, -1
        bnez    R_VALUE, 6f
        li      R_VALUE, \multiplier
        addi    STRIP_OFFSET, STRIP_OFFSET, 1
6:      sw      R_VALUE, FRAME_STRIP_COPIES(sp)
    .else
        addi    STRIP_OFFSET, STRIP_OFFSET, 1
    .endif
    mcu_rv32_leave_filters \symbol, 1b
.endm

#endif
