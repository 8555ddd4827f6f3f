/* Takes sums to int16 or uint8 outputs, for the functions of wide_conv.inc and wide_depthwise.inc.
 *
 * Sums are of three kinds, and `packed` ends each group of channels with these words for each:
 *
 *   wrapping  32 bits, as mcu_requantize takes them   multiplier, scale
 *   short     defined in 64 bits, but within 32       scale
 *   long      64 bits, in two registers               addend (two words), multiplier, scale
 *
 * The low byte of `scale` is a right shift. Its high half is a short sum's multiplier, and otherwise
 * the weights' zero point. wide_channels.py works them out. */
#ifndef MCU_DSP_WIDE_OUTPUT_INC
#define MCU_DSP_WIDE_OUTPUT_INC

#include "matrix.inc"

.set .Lwrapping_sums, 0
.set .Lshort_sums, 1
.set .Llong_sums, 2

/* On the stack. */
.set .Lwide_totals, 0                       /* minus the sum of each lane's inputs */
.set .Lwide_tile, 16
.set .Lwide_output, 20
.set .Lwide_output_end, 24
.set .Lwide_tile_end, 28
.set .Lwide_locals, 32

/* `offset` says that the weights still have a zero point. */
.macro mcu_wide_format sums, channels, element_bytes, offset, zero_point, low, high
    .set .Lsums, \sums
    .set .Lchannels, \channels
    .set .Lelement_bytes, \element_bytes
    .set .Loffset, \offset
    .set .Lzero_point, \zero_point
    .set .Llow, \low
    .set .Lhigh, \high
.endm

/* Opens a function whose arguments are a tile, an output and `packed`. */
.macro mcu_wide_function symbol, tile_bytes
    mcu_matrix_function \symbol
    mcu_save r4, r5, r6, r7, r8, r9, r10, r11, lr
    mcu_add r4, r1, (.Lchannels * .Lelement_bytes), r4
    mcu_add r5, r0, \tile_bytes, r5
    mcu_spill r0, r1, r4, r5
    mcu_allocate .Lwide_tile
.endm

.macro mcu_wide_compare
    ldr     x0, [sp, #.Lwide_tile_end]
    cmp     tile, x0
.endm

/* Adds the zero point and the carry, clamps, and stores at x0. Lane 0 comes last, and moves it. */
.macro mcu_wide_store value, lane
    .if .Lzero_point >= 0 && .Lzero_point < 256
        adc     \value, \value, #.Lzero_point
    .else
        mcu_constant x1, .Lzero_point
        adc     \value, \value, x1
    .endif
    .if .Lelement_bytes == 2
        mcu_clamp_int16 \value, .Llow, .Lhigh, x1
        .if \lane
            strh    \value, [x0, #(2 * \lane * .Lchannels)]
        .else
            strh    \value, [x0], #2
        .endif
    .else
        usat    \value, #8, \value
        .if .Llow > 0
            mcu_bound \value, lt, .Llow, x1
        .endif
        .if .Lhigh < 255
            mcu_bound \value, gt, .Lhigh, x1
        .endif
        .if \lane
            strb    \value, [x0, #(\lane * .Lchannels)]
        .else
            strb    \value, [x0], #1
        .endif
    .endif
.endm

/* word0 is the multiplier and word1 the scale. */
.macro mcu_wide_word sum, lane
    .if .Lsums == .Lshort_sums
        smulwt  \sum, \sum, word1
    .else
        .if .Loffset
            ldr     tile, [sp, #(.Lwide_totals + 4 * \lane)]
            asrs    x1, word1, #16
            mla     \sum, tile, x1, \sum
        .endif
        smmlar  \sum, \sum, word0, \sum     /* as in requantize.inc */
        add     \sum, \sum, \sum, asr #31
    .endif
    asrs    \sum, \sum, word1
    mcu_wide_store \sum, \lane
.endm

/* The addend holds the bias and the rounding, so the result is in the product's high word. */
.macro mcu_wide_long low, high, lane
    .if .Loffset
        ldr     tile, [sp, #(.Lwide_totals + 4 * \lane)]
        asrs    x1, word1, #16
        smlal   \low, \high, tile, x1
    .endif
    ldr     x1, [packed, #-16]
    ldr     tile, [packed, #-12]
    umlal   x1, tile, \low, word0
    mla     \high, \high, word0, tile
    asr     \high, \high, word1
    cmn     \high, #0                       /* clears the carry */
    mcu_wide_store \high, \lane
.endm

/* Before channel `index` of a group of `size`: leaves the function if the layer has no more. */
.macro mcu_wide_check index, size
    .if \index > 0 && \index == .Lchannels % \size
        ldr     x1, [sp, #.Lwide_output_end]
        cmp     x0, x1
        beq     9f
    .endif
.endm

.macro mcu_wide_long_channel lanes, index, low, high
    mcu_wide_check \index, 2
    ldr     word0, [packed, #8]
    ldr     word1, [packed, #12]
    adds    packed, packed, #16
    .if \lanes == 2
        mcu_wide_long next\low, next\high, 1
    .endif
    mcu_wide_long sum\low, sum\high, 0
.endm

/* Stores one channel of each of `lanes` pixels, whose sums are the first of `sums`. */
.macro mcu_wide_word_channel lanes, sums:vararg
    .if .Lsums == .Lwrapping_sums
        ldr     word0, [packed], #4
    .endif
    ldr     word1, [packed], #4
    .set .Llane, 0
    .irp sum, \sums
        .if .Llane > 0 && .Llane < \lanes
            mcu_wide_word \sum, .Llane
        .endif
        .set .Llane, .Llane + 1
    .endr
    mcu_wide_first_lane \sums
.endm

.macro mcu_wide_first_lane sum, others:vararg
    mcu_wide_word \sum, 0
.endm

/* Stores a group of channels, goes back to the label 1 while there are more, and returns. */
.macro mcu_end_wide_function symbol, lanes, group
    ldr     x0, [sp, #.Lwide_output]
    .if .Lsums == .Llong_sums
        mcu_wide_long_channel \lanes, 0, 0, 1
        mcu_wide_long_channel \lanes, 1, 2, 3
    .elseif \group == 2
        mcu_wide_word_channel \lanes, sum0, sum1, sum2, sum3
        mcu_wide_check 1, 2
        mcu_wide_word_channel \lanes, next0, next1, next2, next3
    .else
        .irp index, 0, 1, 2, 3
            mcu_wide_check \index, 4
            mcu_wide_word_channel 1, sum\index
        .endr
    .endif
    ldr     x1, [sp, #.Lwide_output_end]
    ldr     tile, [sp, #.Lwide_tile]
    str     x0, [sp, #.Lwide_output]
    cmp     x0, x1
    bne     1b
9:
    mcu_release .Lwide_locals
    pop     {r4-r11, pc}
    mcu_end_matrix_function \symbol
.endm

#endif
