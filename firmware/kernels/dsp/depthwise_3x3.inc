/* The inner loops of depthwise_3x3.h, which slide along a row one channel at a time.
 *
 * The channel's constants stay in registers. Each column of three inputs is loaded once, and is
 * the last tap of one pixel, the middle of the next and the first of the one after. Two of its
 * inputs are packed into a word for SMLAD, and the third is multiplied alone. */
#ifndef MCU_DSP_DEPTHWISE_3X3_INC
#define MCU_DSP_DEPTHWISE_3X3_INC

#include "function.inc"
#include "requantize.inc"

/* A load or store that then moves its pointer on. */
.macro mcu_3x3_step access, value, pointer, amount
    .if \amount < 256
        \access \value, [\pointer], #\amount
    .else
        \access \value, [\pointer]
        addw    \pointer, \pointer, #\amount
    .endif
.endm

.macro mcu_3x3_zero_points to
    .if .Lloads_format
        mcu_load_format \to, .Lat_input_zero_point
        pkhbt   \to, \to, \to, lsl #16
    .elseif .Linput_zero_point < 0
        mvn     \to, #(~.Linput_zero_point * 0x00010001)
    .else
        mov     \to, #(.Linput_zero_point * 0x00010001)
    .endif
.endm

/* Adds the next column to the pixels that it `ends`, `continues` and `starts`, and stores the one
 * that it ends. The sum in `middle` has had one tap, and that in `late` two. */
.macro mcu_3x3_column ends, continues, starts, is_padding=0
    .if \is_padding
        mcu_3x3_zero_points pair
    .elseif .Lpitch
        ldrsb   third, [line0, #(2 * .Lpitch)]
        ldrsb   done, [line0, #.Lpitch]
        mcu_3x3_step ldrsb, pair, line0, .Linput_channels
    .else
        mcu_3x3_step ldrsb, done, line1, .Linput_channels
        mcu_3x3_step ldrsb, pair, line0, .Linput_channels
    .endif
    .if \starts && .Lpitch == 0
        ldr     bias, [sp, #.Lbias]
    .endif
    .if \is_padding == 0
        pkhbt   pair, pair, done, lsl #16
    .endif

    .if \ends
        smlad   done, pair, pair_tap2, late
    .endif
    .if \continues
        smlad   late, pair, pair_tap1, middle
    .endif
    .if \starts
        smlad   middle, pair, pair_tap0, bias
    .endif

    .if \is_padding == 0 && .Lpitch == 0
        mcu_3x3_step ldrsb, third, line2, .Linput_channels
    .endif
    .if \ends && .Lpitch == 0
        ldr     multiplier, [sp, #.Lmultiplier]
    .endif
    .if \is_padding
        mcu_3x3_third pair, \ends, \continues, \starts
    .else
        mcu_3x3_third third, \ends, \continues, \starts
    .endif

    .if \ends
        .if .Lshift
            mcu_linear_requantize done, multiplier, .Lshift
        .else
            mcu_requantize done, multiplier, shift_tap2, pair
        .endif
        mcu_3x3_step strb, done, output, .Lchannels
    .endif
.endm

.macro mcu_3x3_third x, ends, continues, starts
    .if \ends
        smlabt  done, \x, shift_tap2, done
    .endif
    .if \continues
        smlabt  late, \x, taps01, late
    .endif
    .if \starts
        smlabb  middle, \x, taps01, middle
    .endif
.endm

/* Makes a pixel that is not the row's last. `starts` is whether there are two more. */
.macro mcu_3x3_pixel starts=1
    .if .Lstride == 1
        mcu_3x3_column 1, 1, \starts
    .else
        mcu_3x3_column 0, 1, 0
        mcu_3x3_column 1, 0, 1
    .endif
.endm

.macro mcu_3x3_compare
    ldr     pair, [sp, #.Llast_pixel]
    cmp     output, pair
.endm

/* Makes one channel of the row, from at most `copies` copies of a pixel's code. */
.macro mcu_3x3_channel width, copies, pads_left, pads_right
    mcu_3x3_column 0, 0, 1, \pads_left
    .if .Lstride == 1
        mcu_3x3_column 0, 1, 1
    .endif
    .if \width - 1 > \copies
        mcu_add pair, output, ((\width - 1) * .Lchannels), pair
        str     pair, [sp, #.Llast_pixel]
        mcu_repeat (\width - 1), \copies, mcu_3x3_pixel, mcu_3x3_compare
    .elseif \width > 1
        .rept \width - 2
            mcu_3x3_pixel
        .endr
        mcu_3x3_pixel 0
    .endif
    .if .Lstride == 2
        mcu_3x3_column 0, 1, 0
    .endif
    mcu_3x3_column 1, 0, 0, \pads_right
.endm

.macro mcu_3x3_move_lines amount
    .if \amount
        mcu_add line0, line0, (\amount), pair
    .endif
    .if .Lpitch == 0
        mcu_add line1, line1, (\amount), pair
        mcu_add line2, line2, (\amount), pair
    .endif
.endm

/* A line of padding adds its weights times the zero point to the bias, and then zeroes them. */
.macro mcu_3x3_drop_padding
    mcu_3x3_zero_points spare
    ldr     pair, [sp, #.Lpair_is_padding]
    and     done, spare, pair
    .irp weights, pair_tap0, pair_tap1, pair_tap2
        smlad   new_bias, \weights, done, new_bias
        bic     \weights, \weights, pair
    .endr
    ldrsh   pair, [sp, #.Lthird_is_padding]
    and     done, spare, pair
    smlad   new_bias, taps01, done, new_bias
    smlatb  new_bias, shift_tap2, done, new_bias
    bic     taps01, taps01, pair
    bic     shift_tap2, shift_tap2, pair, lsl #16
.endm

/* Unpacks the lines in `done`, `spare` and `shift_tap2`. It leaves the flags alone. */
.macro mcu_3x3_unpack_bytes
    pkhbt   pair_tap0, done, spare, lsl #16
    pkhtb   pair_tap2, spare, done, asr #16
    sxtb16  pair_tap0, pair_tap0, ror #8
    sxtb16  pair_tap1, pair_tap2, ror #8
    sxtb16  pair_tap2, pair_tap2
    sxtb16  taps01, shift_tap2, ror #8
    sxtb16  shift_tap2, shift_tap2
.endm

.macro mcu_3x3_nibble_pair to, bit
    sbfx    \to, done, #\bit, #4
    sbfx    pair_tap1, spare, #\bit, #4
    pkhbt   \to, \to, pair_tap1, lsl #16
.endm

/* The same for nibbles, with the shift in `pair_tap1`. */
.macro mcu_3x3_unpack_nibbles
    sbfx    taps01, shift_tap2, #0, #4
    sxtb    pair_tap0, shift_tap2, ror #8
    pkhbt   taps01, taps01, pair_tap0, lsl #16
    sbfx    shift_tap2, shift_tap2, #4, #4
    pkhbt   shift_tap2, pair_tap1, shift_tap2, lsl #16
    mcu_3x3_nibble_pair pair_tap0, 0
    mcu_3x3_nibble_pair pair_tap2, 4
    pkhbt   pair_tap1, done, spare, lsl #16
    sxtb16  pair_tap1, pair_tap1, ror #8
.endm

/* The same for mcu_linear_requantize, which takes each weight at the top of its half. */
.macro mcu_3x3_raise_bytes
    pkhbt   pair_tap0, done, spare, lsl #16
    pkhtb   pair_tap2, spare, done, asr #16
    and     pair_tap1, pair_tap2, #0xff00ff00
    sub     pair_tap2, pair_tap2, pair_tap1
    lsl     pair_tap2, pair_tap2, #8
    and     taps01, shift_tap2, #0xff00ff00
    sub     shift_tap2, shift_tap2, taps01
    lsl     shift_tap2, shift_tap2, #8
.endm

.macro mcu_3x3_raise_nibbles
    pkhbt   done, done, spare, lsl #16
    mov     spare, #0xf000f000
    and     pair_tap0, spare, done
    and     pair_tap1, spare, done, lsl #4
    and     pair_tap2, spare, done, lsl #8
    orr     taps01, shift_tap2, shift_tap2, lsl #20
    and     taps01, taps01, spare
    and     shift_tap2, spare, shift_tap2, lsl #24
.endm

/* Defines an mcu_depthwise_3x3_row_t. `pitch` is the distance between the lines, or 0 if it varies.
 * Then each line needs a pointer, and the bias and the multiplier move to the stack.
 *
 * For each channel `packed` has: bias, multiplier, and for each line a word of the shift and
 * taps 0, 2 and 1. With `nibbles`, a line is half a word, in which taps 0 and 2 share a byte, and
 * the shift fills the last word. One more channel follows the last, and is loaded but not used.
 *
 * A `shift` other than 0 is for mcu_linear_requantize. The bias is then its start, a channel's own
 * shift is 0, and a line of nibbles has taps 0, 1 and 2 from the top.
 *
 * `row_step` is from one row's lines to the next one's, or 0 if a call makes only one row. */
.macro mcu_depthwise_3x3_row symbol, width, copies, stride, padding, pads_right, pads_lines, \
        pitch, row_step, input_channels, channels, input_zero_point, nibbles, shift, zero_point, \
        low, high, unshifted
    pair            .req r0
    output          .req r1
    spare           .req r2
    line0           .req r3
    done            .req r6
    shift_tap2      .req r7
    pair_tap1       .req r8
    pair_tap2       .req r9
    taps01          .req r10
    pair_tap0       .req r11
    middle          .req r12
    late            .req lr
    line1           .req r4
    line2           .req r5
    .if \pitch
        third           .req spare
        bias            .req r4
        multiplier      .req r5
        new_bias        .req bias
        new_multiplier  .req multiplier
    .else
        third           .req pair
        bias            .req spare
        multiplier      .req spare
        new_bias        .req middle
        new_multiplier  .req late
    .endif
    /* On the stack. */
    .set .Lbias, 0
    .set .Lmultiplier, 4
    .set .Llast_pixel, 8
    .set .Lturns, 12
    .set .Loutput_back, 16                  /* from a channel's end to the next one's start */
    .set .Linput_back, 20
    .set .Loutput_end, 24
    .set .Lpacked, 28
    .set .Lpacked_end, 32
    .set .Lweights, 36
    .set .Lpair_is_padding, 48
    .set .Lthird_is_padding, 52
    .set .Lplain_end, 56                    /* `packed`'s end, or 0 if a line is padding */

    .set .Lstride, \stride
    .set .Lpitch, \pitch
    .set .Lshift, \shift
    .set .Linput_zero_point, \input_zero_point
    .set .Linput_channels, \input_channels
    .set .Lchannels, \channels
    .set .Lchannel_bytes, 20 - 4 * \nibbles
    .set .Lpads_left, (\padding > 0) & 1
    .set .Lcolumns, (\width - 1) * \stride + 3 - .Lpads_left - \pads_right
    mcu_output_format \zero_point, \low, \high, \unshifted

    mcu_function \symbol
    mcu_save r4, r5, r6, r7, r8, r9, r10, r11, lr
    .if \row_step
        mov     lr, r3
    .endif
    ldm     r0, {line0, line1, line2, r7-r11}
    .if \nibbles
        .irp offset, r7, r8, r9
            add     \offset, \offset, #8
            lsr     \offset, \offset, #1
        .endr
    .endif
    mcu_add r6, r2, (\channels * .Lchannel_bytes), r6
    orrs    r0, r10, r11, lsl #16
    ite     eq
    moveq   r12, r6
    movne   r12, #0
    mcu_spill r2, r6, r7, r8, r9, r10, r11, r12
    .if \row_step
        mcu_constant r0, (\width * \channels)
        mcu_constant r2, \row_step
        mul     r0, lr, r0
        mul     r2, lr, r2
        adds    r6, output, r0
        subs    r0, r0, #1
        subs    r2, r2, #1
        mcu_spill r0, r2, r6
        mcu_allocate .Loutput_back
    .else
        mcu_allocate .Lpacked
    .endif
    .if \channels > \input_channels
        movw    r0, #(\channels / \input_channels)
        str     r0, [sp, #.Lturns]
    .endif
    .if \padding < 0
        mcu_3x3_move_lines (-\padding * \input_channels)
    .endif
    b       .Lload\@

.Lchannel\@:
    .if \pitch == 0
        strd    new_bias, new_multiplier, [sp, #.Lbias]
    .endif
    mcu_3x3_channel \width, \copies, .Lpads_left, \pads_right
    .if \row_step == 0
        mcu_add output, output, (1 - \width * \channels), pair
    .endif
    .if \row_step
        mcu_3x3_move_lines (\row_step - .Lcolumns * \input_channels)
        ldr     pair, [sp, #.Loutput_end]
        cmp     output, pair
        blo     .Lchannel\@
        ldr     pair, [sp, #.Loutput_back]
        ldr     spare, [sp, #.Linput_back]
        subs    output, output, pair
        subs    line0, line0, spare
    .elseif \channels == \input_channels
        mcu_3x3_move_lines (1 - .Lcolumns * \input_channels)
    .else
        mcu_3x3_move_lines (-.Lcolumns * \input_channels)
        .if \input_channels > 1
            /* Each input channel serves several output channels in turn. */
            ldr     pair, [sp, #.Lturns]
            subs    pair, pair, #1
            bne     .Lsame_input\@
            mcu_3x3_move_lines 1
            movw    pair, #(\channels / \input_channels)
.Lsame_input\@:
            str     pair, [sp, #.Lturns]
        .endif
    .endif

.Lload\@:
    ldr     pair, [sp, #.Lpacked]
    ldr     done, [sp, #.Lweights]
    ldr     spare, [sp, #(.Lweights + 4)]
    ldr     pair_tap0, [sp, #(.Lweights + 8)]
    .if \nibbles
        ldrh    done, [pair, done]
        ldrh    spare, [pair, spare]
        ldrh    shift_tap2, [pair, pair_tap0]
        .if \shift == 0
            ldrb    pair_tap1, [pair, #14]
        .endif
    .else
        ldr     done, [pair, done]
        ldr     spare, [pair, spare]
        ldr     shift_tap2, [pair, pair_tap0]
    .endif
    ldr     new_multiplier, [pair, #4]
    ldr     new_bias, [pair], #.Lchannel_bytes
    ldr     taps01, [sp, #(.Lpacked_end + \pads_lines * (.Lplain_end - .Lpacked_end))]
    str     pair, [sp, #.Lpacked]
    cmp     pair, taps01
    .if \shift && \nibbles
        mcu_3x3_raise_nibbles
    .elseif \shift
        mcu_3x3_raise_bytes
    .elseif \nibbles
        mcu_3x3_unpack_nibbles
    .else
        mcu_3x3_unpack_bytes
    .endif
    bls     .Lchannel\@
    .if \pads_lines
        ldr     done, [sp, #.Lpacked_end]
        cmp     pair, done
        mcu_3x3_drop_padding
        bls     .Lchannel\@
    .endif

    mcu_release (.Lplain_end + 4)
    pop     {r4-r11, pc}
    mcu_end_function \symbol, pair, output, spare, line0, line1, line2, done, pair_tap0, \
        pair_tap1, pair_tap2, taps01, shift_tap2, middle, late, third, bias, multiplier, \
        new_bias, new_multiplier
.endm

#endif
