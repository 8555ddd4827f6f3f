/* Convolutions that copy the windows of two pixels side by side, and multiply the copies.
 *
 * A window is copied in runs of adjacent inputs, down the window and then across it. A run is a
 * whole line of the window, or one tap where the line is dilated.
 *
 * Scratch holds the list of lines, the next pixel's origin (where its window starts in a line),
 * the two copies, and room for a store to overshoot. */
#include "product.inc"

.macro mcu_mve_gather_pixels pixels
    ldr     input, [sp, #.Linput_slot]
    ldr     lines, [sp, #.Lextra_slot]
    mcu_add copy, lines, .Lcopies_offset, copy
    ldr     origin, [copy, #-4]
    .rept \pixels
        bl      1f
    .endr
    mcu_add first, lines, .Lcopies_offset, first
    .if \pixels == 2
        str     origin, [first, #-4]
        mcu_add second, first, (16 * .Lsteps), second
    .endif
.endm

/* Copies a window of one run a line in whole vectors. Each store's excess is then overwritten. */
.macro mcu_mve_copy_inner_window line_count, run_length
    add     r4, input, origin
    .set .Lline, 0
    .rept \line_count
        ldr     r1, [lines, #(4 * .Lline)]
        add     r1, r4
        .rept (\run_length - 1) / 16
            vldrb.u8 q0, [r1], #16
            vstrb.8 q0, [copy], #16
        .endr
        .set .Lline, .Lline + 1
        .set .Lrest, (\run_length - 1) % 16 + 1
        .if .Lline == \line_count
            .set .Lrest, .Lrest + 16 * .Lsteps - \line_count * \run_length
        .endif
        vldrb.u8 q0, [r1]
        vstrb.8 q0, [copy], #.Lrest
    .endr
.endm

/* Copies the part of one run that lies within the input, from each line that is not padding. */
.macro mcu_mve_copy_runs line_length, run_length
    bic     r3, origin, origin, asr #31     /* where that part starts in a line */
    mcu_add r4, origin, \run_length, r4
    mcu_mve_constant r1, \line_length
    cmp     r4, r1
    it      gt
    movgt   r4, r1
    subs    r4, r3                          /* its length */
    ble     .Lcopied\@
    sub     r6, r3, origin
    add     r6, copy
    add     r3, input
    mov     r8, lines
    ldr     r1, [r8], #4
.Lnext_line\@:
    cmn     r1, #1                          /* MCU_LINE_PADDING */
    beq     .Lline_done\@
    add     r1, r3
    mov     r10, r6
    dlstp.8 lr, r4
.Lnext_vector\@:
    vldrb.u8 q0, [r1], #16
    vstrb.8 q0, [r10], #16
    letp    lr, .Lnext_vector\@
.Lline_done\@:
    mcu_add r6, r6, \run_length, r1
    ldr     r1, [r8], #4
    cmn     r1, #2                          /* MCU_LINE_END */
    bne     .Lnext_line\@
.Lcopied\@:
.endm

/* Writes an mcu_mve_conv_row_t. Lengths, strides and the padding are in bytes. `unrolled` asks for
 * straight code for windows clear of the padding. The arguments from `steps` on are for
 * mcu_mve_begin_product. */
.macro mcu_mve_conv_row symbol, width, pixel_stride, line_count, line_length, padding, runs, \
        run_length, run_stride, pads_lines, pads_columns, unrolled, input_zero_point, steps, \
        group, output_channels, nibbles, zero_point, low, high, unshifted, per_channel
    mcu_mve_begin_product \symbol, \steps, \group, \output_channels, \nibbles, \zero_point, \low, \
        \high, \unshifted, \per_channel
    .set .Lcopies_offset, 4 * (\line_count + 2)
    input   .req r0
    lines   .req r2
    origin  .req r9
    copy    .req r11

    mcu_add copy, r3, .Lcopies_offset, copy
    mcu_mve_constant origin, (0 - \padding)
    str     origin, [copy, #-4]
    mcu_mve_multiply_row \width, mcu_mve_gather_pixels
    mcu_mve_return_from_product

    /* A subroutine that copies one window, and moves `origin` and `copy` on to the next. */
1:
    .if \unrolled
        .if \pads_lines
            ldr     r1, [lines]
            ldr     r3, [lines, #(4 * (\line_count - 1))]
            orrs    r1, r3
            bmi     .Lany_window\@
        .endif
        .if \pads_columns
            mcu_mve_constant r1, (\line_length - \run_length)
            cmp     origin, r1
            bhi     .Lany_window\@
        .endif
        mcu_mve_copy_inner_window \line_count, \run_length
        mcu_add origin, origin, \pixel_stride, r1
        bx      lr
    .endif

.Lany_window\@:
    .if !\unrolled || \pads_lines || \pads_columns
        mov     r12, lr
        .if \pads_lines || \pads_columns
            mcu_mve_repeat_byte q0, \input_zero_point
            mov     r1, copy
            mcu_mve_constant r3, .Lsteps
            dls     lr, r3
.Lfill\@:
            vstrb.8 q0, [r1], #16
            le      lr, .Lfill\@
        .endif
        .if \runs > 1
            mcu_mve_constant r5, \runs
.Lnext_run\@:
            mcu_mve_copy_runs \line_length, \run_length
            mcu_add origin, origin, \run_stride, r1
            mcu_add copy, copy, (\line_count * \run_length), r1
            subs    r5, #1
            bne     .Lnext_run\@
            mcu_add origin, origin, (\pixel_stride - \runs * \run_stride), r1
            mcu_add copy, copy, (16 * .Lsteps - \runs * \line_count * \run_length), r1
        .else
            mcu_mve_copy_runs \line_length, \run_length
            mcu_add origin, origin, \pixel_stride, r1
            mcu_add copy, copy, (16 * .Lsteps), r1
        .endif
        bx      r12
    .endif

    mcu_unreq input, lines, origin, copy
    mcu_mve_end_product \symbol
.endm
