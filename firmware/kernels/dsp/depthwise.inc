/* The inner loops of depthwise.h, which make one output row.
 *
 * The row is cut into strips of up to six pixels. A strip is made one channel at a time, with a
 * register for each pixel's sum, so each input is loaded once for all the sums that it feeds.
 * Which inputs those are, and which are padding, is worked out as the strip is assembled. */
#ifndef MCU_DSP_DEPTHWISE_INC
#define MCU_DSP_DEPTHWISE_INC

#include "function.inc"
#include "requantize.inc"
#include "taps.inc"

/* Sets .Ltap to the byte of the current word of weights with which `pixel` of the strip reads the
 * input `position` columns from the strip's origin, or to -1 if it does not. */
.macro mcu_depthwise_tap pixel, position
    .set .Lreach, \position - \pixel * .Lstride
    .set .Ltap, .Lreach / .Ldilation - .Lfirst_tap
    .set .Lis_tap, .Lreach >= 0 && (.Lreach % .Ldilation) == 0 && .Ltap >= 0 && .Ltap < .Lword_taps
    .if \pixel >= .Lpixels || .Lis_tap == 0
        .set .Ltap, -1
    .endif
.endm

.macro mcu_depthwise_load x, position
    .if .Lorigin + \position >= 0 && .Lorigin + \position < .Linput_width
        ldrsb   \x, [line, #(\position * .Linput_channels)]
    .elseif .Lloads_format
        mcu_load_format \x, .Lat_input_zero_point
    .else
        movw    \x, #(.Linput_zero_point & 0xffff)
    .endif
.endm

.macro mcu_depthwise_feed x, position
    .irp pixel, 0, 1, 2, 3, 4, 5
        mcu_depthwise_tap \pixel, \position
        .if .Ltap == 0
            smlabb  sum\pixel, \x, even, sum\pixel
        .elseif .Ltap == 1
            smlabb  sum\pixel, \x, odd, sum\pixel
        .elseif .Ltap == 2
            smlabt  sum\pixel, \x, even, sum\pixel
        .elseif .Ltap == 3
            smlabt  sum\pixel, \x, odd, sum\pixel
        .endif
    .endr
.endm

/* Loads the word of weights that starts at .Lfirst_tap, and sets .Lword_taps. */
.macro mcu_depthwise_weights
    .set .Lword_taps, .Ltaps - .Lfirst_tap
    .if .Lword_taps > 4
        .set .Lword_taps, 4
    .endif
    mcu_taps_load odd, packed
.endm

.macro mcu_depthwise_unpack
    .if .Lshift_bytes && .Lpixels < 6
        mcu_taps_unpack odd, even, minus_eights
    .else
        mcu_taps_unpack odd, even
    .endif
.endm

/* Adds one input line to the strip's sums. Inputs are loaded in twos, so that loads pipeline. */
.macro mcu_depthwise_line
    .set .Lfirst_tap, 0
    .rept (.Ltaps + 3) / 4
        mcu_depthwise_weights
        .set .Lposition, .Lfirst_tap * .Ldilation
        .set .Lpacked, 1
        .set .Lwaiting, -1
        .rept (.Lpixels - 1) * .Lstride + (.Lword_taps - 1) * .Ldilation + 1
            .set .Lread, 0
            .irp pixel, 0, 1, 2, 3, 4, 5
                mcu_depthwise_tap \pixel, .Lposition
                .if .Ltap >= 0
                    .set .Lread, 1
                .endif
            .endr
            .if .Lread && .Lwaiting < 0
                mcu_depthwise_load x0, .Lposition
                .set .Lwaiting, .Lposition
            .elseif .Lread
                mcu_depthwise_load x1, .Lposition
                mcu_depthwise_feed_waiting
                mcu_depthwise_feed x1, .Lposition
            .endif
            .set .Lposition, .Lposition + 1
        .endr
        .if .Lwaiting >= 0
            mcu_depthwise_feed_waiting
        .endif
        .set .Lfirst_tap, .Lfirst_tap + 4
    .endr
.endm

.macro mcu_depthwise_feed_waiting
    /* Unpacking waits until here, so that the weights load together with the first inputs. */
    .if .Lpacked
        mcu_depthwise_unpack
        .set .Lpacked, 0
    .endif
    mcu_depthwise_feed x0, .Lwaiting
    .set .Lwaiting, -1
.endm

/* A line of padding adds the same to every sum: the zero point times the line's weights. */
.macro mcu_depthwise_padding_line
    .if .Lloads_format
        mcu_load_format x0, .Lat_input_zero_point
        pkhbt   x0, x0, x0, lsl #16
    .else
        mov     x0, #((.Linput_zero_point & 0xff) * 0x01010101)
        sxtb16  x0, x0
    .endif
    movs    x1, #0
    .set .Lfirst_tap, 0
    .rept (.Ltaps + 3) / 4
        mcu_depthwise_weights
        mcu_depthwise_unpack
        smlad   x1, x0, even, x1
        .if .Lword_taps == 4
            smlad   x1, x0, odd, x1
        .else
            smlabb  x1, x0, odd, x1         /* the fourth byte may be the shift */
        .endif
        .set .Lfirst_tap, .Lfirst_tap + 4
    .endr
    .irp pixel, 0, 1, 2, 3, 4, 5
        .if \pixel < .Lpixels
            add     sum\pixel, sum\pixel, x1
        .endif
    .endr
.endm

/* Makes `count` strips of .Lpixels pixels from output column .Lcolumn, and moves past them. */
.macro mcu_depthwise_strips count
    .set .Lorigin, .Lcolumn * .Lstride - .Lpadding
    .if \count > 1
        mcu_add x0, output, (\count * .Lpixels * .Lchannels), x0
        str     x0, [sp, #.Lstrips_end]
    .endif
    .if .Lshift_bytes && .Lpixels < 6
        mvn     minus_eights, #0x00070007
    .endif
.Lstrip\@:
    mcu_add x0, output, .Lchannels, x0
    strd    output, x0, [sp, #.Loutput]
    ldr     packed, [sp, #.Lpacked_slot]
.Lchannel\@:
    ldr     lines, [sp, #.Llines]
    ldr     sum0, [packed], #4
    ldr     line, [lines], #4
    .irp pixel, 1, 2, 3, 4, 5
        .if \pixel < .Lpixels
            mov     sum\pixel, sum0
        .endif
    .endr
    .if .Lpads_lines
        cmn     line, #1                    /* MCU_LINE_PADDING */
        beq     .Lpadding_line\@
    .endif
.Lline\@:
    add     line, line, input
    mcu_depthwise_line
.Lnext_line\@:
    ldr     line, [lines], #4
    cmn     line, #1                        /* above is an input line, below is MCU_LINE_END */
    bgt     .Lline\@
    .if .Lpads_lines
        beq     .Lpadding_line\@
    .endif

    .if .Lshift_bytes
        ldrb    shift, [packed], #.Lshift_bytes
    .elseif .Ltaps & 3
        ldrb    shift, [packed, #-1]
    .else
        ldr     shift, [packed], #4
    .endif
    ldr     multiplier, [packed], #4
    ldr     output, [sp, #.Loutput]
    ldr     x0, [sp, #.Loutput_end]
    .irp pixel, 5, 4, 3, 2, 1
        .if \pixel < .Lpixels
            mcu_requantize sum\pixel, multiplier, shift, x1
            strb    sum\pixel, [output, #(\pixel * .Lchannels)]
        .endif
    .endr
    mcu_requantize sum0, multiplier, shift, x1
    strb    sum0, [output], #1
    str     output, [sp, #.Loutput]

    .if .Lchannels == .Linput_channels
        adds    input, input, #1
    .else
        /* Each input channel serves several output channels in turn. */
        ldr     x1, [sp, #.Lturns]
        subs    x1, x1, #1
        itt     eq
        addeq   input, input, #1
        movweq  x1, #(.Lchannels / .Linput_channels)
        str     x1, [sp, #.Lturns]
    .endif
    cmp     output, x0
    bne     .Lchannel\@
    .if .Lpads_lines
        b       .Lnext_strip\@
.Lpadding_line\@:
        mcu_depthwise_padding_line
        b       .Lnext_line\@
    .endif

.Lnext_strip\@:
    mcu_add input, input, ((.Lpixels * .Lstride - 1) * .Linput_channels), x0
    mcu_add output, output, ((.Lpixels - 1) * .Lchannels), x0
    .if \count > 1
        ldr     x0, [sp, #.Lstrips_end]
        cmp     output, x0
        bne     .Lstrip\@
    .endif
    .set .Lcolumn, .Lcolumn + \count * .Lpixels
.endm

/* Defines an mcu_depthwise_row_t. The row is `left` strips that reach into the padding, `inner`
 * that do not and so share their code, and `right` that finish it.
 *
 * For each channel `packed` has: bias, each line's weights in whole words, shift, multiplier.
 * The shift takes the last byte of the weights where that is free. taps.inc describes nibbles. */
.macro mcu_depthwise_row symbol, pixels, left, inner, right, input_width, output_width, taps, \
        stride, dilation, padding, pads_lines, input_channels, channels, input_zero_point, \
        shift_bytes, zero_point, low, high, unshifted
    input       .req r0
    line        .req r1
    packed      .req r2
    lines       .req r3
    x0          .req r4
    x1          .req r5
    even        .req r6
    odd         .req r7
    sum0        .req r8
    sum1        .req r9
    sum2        .req r10
    sum3        .req r11
    sum4        .req r12
    sum5        .req lr
    /* With fewer pixels. */
    minus_eights .req lr
    /* Between one channel's last line and the next channel's first. */
    output      .req r1
    multiplier  .req r6
    shift       .req r7
    /* On the stack. */
    .set .Loutput, 0
    .set .Loutput_end, 4
    .set .Lstrips_end, 8
    .set .Lpacked_slot, 12
    .set .Llines, 16
    .set .Lturns, 20

    .set .Linput_width, \input_width
    .set .Ltaps, \taps
    .set .Lstride, \stride
    .set .Ldilation, \dilation
    .set .Lpadding, \padding
    .set .Lpads_lines, \pads_lines
    .set .Linput_channels, \input_channels
    .set .Lchannels, \channels
    .set .Linput_zero_point, \input_zero_point
    mcu_taps_format \shift_bytes
    mcu_output_format \zero_point, \low, \high, \unshifted

    mcu_function \symbol
    mcu_save r4, r5, r6, r7, r8, r9, r10, r11, lr
    movw    x0, #(\channels / \input_channels)
    mcu_spill packed, lines, x0
    mcu_allocate 12
    mcu_add input, input, (-\padding * \input_channels), x0

    .set .Lcolumn, 0
    .set .Lpixels, \pixels
    .rept \left
        mcu_depthwise_strips 1
    .endr
    .if \inner
        mcu_depthwise_strips \inner
    .endif
    .rept \right
        .if .Lcolumn + .Lpixels > \output_width
            .set .Lpixels, \output_width - .Lcolumn
        .endif
        mcu_depthwise_strips 1
    .endr

    mcu_release 24
    pop     {r4-r11, pc}
    mcu_end_function \symbol, input, line, packed, lines, x0, x1, even, odd, output, multiplier, \
        shift, sum0, sum1, sum2, sum3, sum4, sum5, minus_eights
.endm

#endif
