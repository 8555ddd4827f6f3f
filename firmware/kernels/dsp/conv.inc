/* The inner loop of conv.h.
 *
 * A tile holds inputs as int16. It is a list of steps, and a step is one word for each slot, with
 * two inputs in it. A slot is either a pixel's whole window, or one column that `taps` adjacent
 * windows share: pixel p then finds tap t in slot p * stride + t. Taps go from last to first, and
 * with a stride of 2 the odd ones go before the even. */
#ifndef MCU_DSP_CONV_INC
#define MCU_DSP_CONV_INC

#include "function.inc"
#include "pair.inc"
#include "requantize.inc"

/* Slot 0 is always the last that a step loads, so that it can move on to the next. */
.macro mcu_conv_load x, slot
    .if \slot
        ldr     \x, [tile, #(4 * (\slot))]
    .else
        ldr     \x, [tile], #.Lstep_bytes
    .endif
.endm

/* The first products add to a start or a bias, which is in the sum that they write last. */
.macro mcu_conv_product side, pixel, x, weights=weights_b
    .if .Lstarted_\side & (1 << \pixel)
        smlad   sum_\side\pixel, \x, \weights, sum_\side\pixel
    .elseif .Laffine
        smlad   sum_\side\pixel, \x, \weights, start_\side
    .elseif .Lnibbles
        smuad   sum_\side\pixel, \x, \weights
    .else
        smlad   sum_\side\pixel, \x, \weights, bias
    .endif
    .set .Lstarted_\side, .Lstarted_\side | (1 << \pixel)
.endm

.macro mcu_conv_accumulate pixel, x, a=weights_a
    mcu_conv_product a, \pixel, \x, \a
    mcu_conv_product b, \pixel, \x
.endm

/* .Lsecond says that the word of nibbles in `weights_a` has served one tap, and has one left. */
.macro mcu_conv_open_tap
    .if .Lsecond == 0
        ldr     weights_a, [packed], #4
    .endif
.endm

.macro mcu_conv_close_tap
    .set .Ltap, .Ltap - .Lstride
    .if .Ltap < 0
        .set .Ltap, (.Ltaps - 1) & ~1
    .endif
    .set .Lsecond, .Lnibbles && .Lsecond == 0
.endm

.macro mcu_conv_two_products side, pixel0, pixel1
    mcu_conv_product \side, \pixel0, x0
    mcu_conv_product \side, \pixel1, x1
.endm

/* One tap of four pixels, two at a time. The first two may still be there from the tap before. */
.macro mcu_conv_tap_of_four is_loaded, first0, first1, second0, second1
    mcu_conv_open_tap
    .if \is_loaded == 0
        mcu_conv_load x0, (.Ltap + .Lstride * \first0)
        mcu_conv_load x1, (.Ltap + .Lstride * \first1)
    .endif
    .if .Lnibbles && .Lsecond == 0
        /* The word must last, which leaves one register for both channels' weights. */
        mcu_pair_nibble weights_b, weights_a, 0
        mcu_conv_two_products a, \first0, \first1
        mcu_pair_nibble weights_b, weights_a, 2
        mcu_conv_two_products b, \first0, \first1
        mcu_conv_load x0, (.Ltap + .Lstride * \second0)
        mcu_conv_load x1, (.Ltap + .Lstride * \second1)
        mcu_conv_two_products b, \second0, \second1
        mcu_pair_nibble weights_b, weights_a, 0
        mcu_conv_two_products a, \second0, \second1
    .else
        .if .Lnibbles
            mcu_pair_last_nibbles weights_a, weights_b
        .else
            mcu_pair_unpack weights_a, weights_b
        .endif
        mcu_conv_accumulate \first0, x0
        mcu_conv_accumulate \first1, x1
        mcu_conv_load x0, (.Ltap + .Lstride * \second0)
        mcu_conv_load x1, (.Ltap + .Lstride * \second1)
        mcu_conv_accumulate \second0, x0
        mcu_conv_accumulate \second1, x1
    .endif
    mcu_conv_close_tap
.endm

/* Taps go in threes, within which each leaves two slots loaded for the next. */
.macro mcu_conv_taps_of_four
    .if .Ltaps % 3 == 1
        mcu_conv_tap_of_four 0, 2, 1, 3, 0
    .elseif .Ltaps % 3 == 2
        mcu_conv_tap_of_four 0, 3, 2, 1, 0
        mcu_conv_tap_of_four 1, 2, 1, 3, 0
    .endif
    .rept .Ltaps / 3
        mcu_conv_tap_of_four 0, 3, 0, 2, 1
        mcu_conv_tap_of_four 1, 3, 2, 1, 0
        mcu_conv_tap_of_four 1, 2, 1, 3, 0
    .endr
.endm

/* Runs the macro `body` with the register that holds a slot while it slides, and `arguments`. */
.macro mcu_conv_in_slot slot, body, arguments:vararg
    .irp number, 0, 1, 2, 3
        .if (\slot) % 4 == \number
            \body   slid\number, \arguments
        .endif
    .endr
.endm

/* The register of the last slot loaded points to the tile until then. */
.macro mcu_conv_slide_in to, unused
    .if .Lhas_cursor == 0
        ldr     \to, [sp, #.Lcursor]
    .endif
    .set .Lhas_cursor, 0
    ldr     weights_a, [packed], #4
    .if .Ltap + .Lstride >= .Ltaps
        .irp pixel, 3, 2, 1
            mcu_conv_in_slot (.Ltap / .Lstride + \pixel), mcu_conv_slid_load, \to, \pixel
        .endr
    .endif
    mcu_conv_slid_load \to, \to, 0
.endm

.macro mcu_conv_slid_load to, from, pixel
    ldr     \to, [\from, #(.Lstep_offset + 4 * (.Ltap + .Lstride * \pixel))]
.endm

.macro mcu_conv_slid_product x, side, pixel
    mcu_conv_product \side, \pixel, \x, weights_a
.endm

/* Four pixels that share slots keep all four inputs in registers, and load one more for each tap.
 * That takes the registers of the tile's pointer and of B's weights, which are unpacked in place. */
.macro mcu_conv_sliding_taps
    .rept .Ltaps
        mcu_conv_in_slot (.Ltap / .Lstride), mcu_conv_slide_in
        .irp pixel, 3, 2, 1, 0
            mcu_conv_in_slot (.Ltap / .Lstride + \pixel), mcu_conv_slid_product, a, \pixel
        .endr
        sxtb16  weights_a, weights_a
        .irp pixel, 3, 2, 1, 0
            mcu_conv_in_slot (.Ltap / .Lstride + \pixel), mcu_conv_slid_product, b, \pixel
        .endr
        mcu_conv_close_tap
    .endr
    .set .Lstep_offset, .Lstep_offset + .Lstep_bytes
.endm

/* The loop of a function that slides. `cursor` is the register that its first tap loads last. */
.macro mcu_conv_sliding_loop cursor, copies
    ldr     \cursor, [sp, #.Ltile]
    .if .Lstep_offset
        add     \cursor, \cursor, #.Lstep_offset
    .endif
    .set .Lcursor, .Lloop_cursor
    .set .Lstep_offset, 0
    .set .Lhas_cursor, 1
.Lpass\@:
    str     \cursor, [sp, #.Lcursor]
    mcu_conv_steps \copies
    ldr     \cursor, [sp, #.Lcursor]
    ldr     weights_a, [sp, #.Ltile_end]
    add     \cursor, \cursor, #.Lstep_offset
    cmp     \cursor, weights_a
    bne     .Lpass\@
.endm

.macro mcu_conv_start_sum pixel, side
    .if .Lnibbles && .Laffine == 0
        mov     sum_\side\pixel, #0
    .elseif .Laffine == 0
        mov     sum_\side\pixel, bias
    .elseif \pixel != .Lstart_pixel
        mov     sum_\side\pixel, start_\side
    .endif
    .set .Lstarted_\side, .Lstarted_\side | (1 << \pixel)
.endm

.macro mcu_conv_own_product pixel, side, weights
    mcu_conv_product \side, \pixel, x\pixel, \weights
.endm

.macro mcu_conv_tap_of_few
    mcu_conv_open_tap
    .irp pixel, 2, 1, 0
        .if \pixel < .Lpixels
            mcu_conv_load x\pixel, (.Ltap + .Lstride * \pixel)
        .endif
    .endr
    .if .Lnibbles
        mcu_pair_nibble weights_b, weights_a, (.Lsecond & 1), mask
        mcu_conv_each mcu_conv_own_product, a, weights_b
        mcu_pair_nibble weights_b, weights_a, ((.Lsecond & 1) + 2), mask
    .else
        mcu_pair_unpack weights_a, weights_b
        mcu_conv_each mcu_conv_own_product, a, weights_a
    .endif
    mcu_conv_each mcu_conv_own_product, b, weights_b
    mcu_conv_close_tap
.endm

/* One or two pixels leave registers for two steps, whose loads then pipeline together. */
.macro mcu_conv_two_steps
    ldr     next_a, [packed, #4]
    ldr     weights_a, [packed], #8
    .if .Lpixels == 2
        mcu_conv_load x1, 1
    .endif
    mcu_conv_load x0, 0
    .if .Lpixels == 2
        mcu_conv_load next1, 1
    .endif
    mcu_conv_load next0, 0
    mcu_pair_unpack weights_a, weights_b
    .if .Lpixels == 2
        mcu_conv_accumulate 1, x1
    .endif
    mcu_conv_accumulate 0, x0
    mcu_pair_unpack next_a, weights_b
    .if .Lpixels == 2
        mcu_conv_accumulate 1, next1, next_a
    .endif
    mcu_conv_accumulate 0, next0, next_a
.endm

.macro mcu_conv_steps count
    .set .Lsingles, \count
    .if .Lpixels <= 2 && .Ltaps == 1 && .Lnibbles == 0
        .rept \count / 2
            mcu_conv_two_steps
        .endr
        .set .Lsingles, \count & 1
    .endif
    .rept .Lsingles
        .set .Ltap, .Lfirst_tap
        .if .Lslides
            mcu_conv_sliding_taps
        .elseif .Lpixels == 4 && .Lstride > 1
            .rept .Ltaps
                mcu_conv_tap_of_four 0, 2, 1, 3, 0
            .endr
        .elseif .Lpixels == 4
            mcu_conv_taps_of_four
        .else
            .rept .Ltaps
                mcu_conv_tap_of_few
            .endr
        .endif
    .endr
.endm

/* Runs the macro `body` with each pixel's number, down to 0, and then `arguments`. */
.macro mcu_conv_each body, arguments:vararg
    .irp pixel, 3, 2, 1, 0
        .if \pixel < .Lpixels
            \body \pixel, \arguments
        .endif
    .endr
.endm

.macro mcu_conv_finish pixel, correction
    mcu_pair_finish sum_a\pixel, sum_b\pixel, \correction
.endm

.macro mcu_conv_finish_nibbles pixel, side, bias
    mcu_pair_finish_nibbles sum_\side\pixel, \bias
.endm

.macro mcu_conv_requantize pixel, side
    mcu_requantize sum_\side\pixel, multiplier_\side, shifts, spare
.endm

/* Takes a pair's sums to its outputs. */
.macro mcu_conv_outputs
    .if .Lnibbles
        ldr     x0, [packed], #4
    .endif
    ldr     shifts, [packed, #4]
    ldr     multiplier_a, [packed, #8]
    ldr     multiplier_b, [packed, #12]
    ldr     spare, [packed], #16
    .if .Lnibbles
        mcu_conv_each mcu_conv_finish_nibbles, a, spare
        mcu_conv_each mcu_conv_finish_nibbles, b, x0
        ldr     output, [sp, #.Loutput]
    .else
        ldr     output, [sp, #.Loutput]
        mcu_conv_each mcu_conv_finish, spare
    .endif
    mcu_conv_each mcu_conv_requantize, a
    lsrs    shifts, shifts, #8
    mcu_conv_each mcu_conv_requantize, b
    .if .Lloads_format
        /* A blob must not say where the output ends. */
        ldr     output_end, [sp, #.Loutput_end]
    .endif
.endm

.macro mcu_conv_affine_pixel pixel, shift_a, shift_b
    mcu_pair_separate sum_a\pixel, sum_b\pixel
    mcu_linear_requantize sum_a\pixel, multiplier_a, \shift_a
    mcu_affine_requantize sum_b\pixel, multiplier_b, addend_b, \shift_b
.endm

.macro mcu_conv_affine_outputs shift_a, shift_b
    ldr     multiplier_b, [packed, #4]
    ldr     addend_b, [packed, #8]
    ldr     multiplier_a, [packed], #12
    ldr     output, [sp, #.Loutput]
    ldr     output_end, [sp, #.Loutput_end]
    mcu_conv_each mcu_conv_affine_pixel, \shift_a, \shift_b
.endm

/* Sets HI unless the group's last channel has been stored. */
.macro mcu_conv_test_end
    .if .Laffine || .Lloads_format
        cmp     output_end, output
    .else
        cmp     shifts, #255
    .endif
.endm

.macro mcu_conv_weigh pixel, offset
    mla     sum_a\pixel, sum_a\pixel, factor, \offset
    mla     sum_b\pixel, sum_b\pixel, factor, \offset
.endm

/* Describes the addition that follows: (factor * result + addend_factor * addend + offset) >> shift,
 * held between `low` and `high`. This does the part that needs no addend. */
.macro mcu_conv_start_addition factor, addend_factor, offset, shift, low, high
    .set .Laddition_shift, \shift
    .set .Laddition_low, \low
    .set .Laddition_high, \high
    mcu_constant factor, \factor
    mcu_constant spare, \offset
    mcu_conv_each mcu_conv_weigh, spare
    mcu_constant factor, \addend_factor
    ldr     addend, [sp, #.Lto_addend]
    add     addend, addend, output
.endm

/* Pixel 0 moves `output` to the next channel. */
.macro mcu_conv_store pixel, side, channel
    .if .Ladds
        ldrsb   spare, [addend, #(\pixel * .Lchannels + \channel)]
        mla     sum_\side\pixel, spare, factor, sum_\side\pixel
        ssat    sum_\side\pixel, #8, sum_\side\pixel, asr #.Laddition_shift
        .if .Laddition_low > -128
            mcu_limit sum_\side\pixel, lt, .Laddition_low
        .endif
        .if .Laddition_high < 127
            mcu_limit sum_\side\pixel, gt, .Laddition_high
        .endif
    .endif
    .if \pixel
        strb    sum_\side\pixel, [output, #(\pixel * .Lchannels)]
    .else
        strb    sum_\side\pixel, [output], #1
    .endif
.endm

/* Defines an mcu_conv_multiply_t, which makes one group's channels of 1 to 4 pixels.
 *
 * The steps are `head` in a row, and then `passes` of a loop of `copies`. A pixel has `channels`
 * channels, of which a group has `made`. For each pair `packed` has: A's start and B's, a word for
 * each tap of each step, and then both multipliers and B's addend.
 *
 * Where the shifts are 0, the layer cannot use mcu_affine_requantize. A pair then has: bias, words,
 * correction, shifts and two multipliers. Above the shifts is a bit that says whether another pair
 * follows. Nibbles come first, and then B's bias and A's. */
.macro mcu_conv_multiply symbol, pixels, slots, taps, stride, head, copies, passes, channels, \
        made, form, shift_a, shift_b, zero_point, low, high, unshifted, add_factor, \
        add_addend_factor, add_offset, add_shift, add_low, add_high
    tile        .req r0
    x0          .req r1
    packed      .req r2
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
    /* With fewer pixels. */
    next0       .req r10
    next1       .req r11
    next_a      .req r12
    x2          .req r12
    mask        .req lr
    /* Between one pair's last step and the next pair's first. */
    multiplier_b .req r0
    addend      .req r0
    output      .req r1
    spare       .req r3
    multiplier_a .req r4
    factor      .req r4
    shifts      .req r5
    addend_b    .req r3
    output_end  .req r5
    slid0       .req r0
    slid1       .req r1
    slid2       .req r3
    slid3       .req r5
    mcu_pair_format \form
    .set .Lslides, \pixels == 4 && \taps > 1 && .Lblended
    .set .Lstart_pixel, (\pixels == 4 && \taps % 3 == 0 && \stride == 1 && .Lslides == 0) & 1
    .if .Lstart_pixel
        start_a .req r8
        start_b .req r9
    .else
        start_a .req r6
        start_b .req r7
    .endif
    bias        .req start_b
    /* On the stack. */
    .set .Ltile, 0
    .set .Loutput, 4
    .set .Lto_addend, 8
    .set .Ltile_end, 12
    .set .Loutput_end, 16
    .set .Lloop_cursor, 20

    .set .Lpixels, \pixels
    .set .Lstep_bytes, 4 * \slots
    .set .Ltaps, \taps
    .set .Lstride, \stride
    .set .Lfirst_tap, \taps / \stride * \stride - 1
    .set .Lchannels, \channels
    .set .Lstarted_a, 0
    .set .Lstarted_b, 0
    .set .Lsecond, 0
    .set .Ladds, 0
    .set .Laffine, \shift_a > 0
    .set .Lcursor, .Ltile
    .set .Lhas_cursor, 0
    .set .Lstep_offset, 0
    mcu_output_format \zero_point, \low, \high, \unshifted

    mcu_function \symbol
    mcu_save r4, r5, r6, r7, r8, r9, r10, r11, lr
    subs    r3, r3, output
    mcu_add r4, tile, ((\head + \copies * \passes) * .Lstep_bytes), r4
    .if .Laffine || .Lloads_format
        mcu_add r5, output, \made, r5
    .endif
    mcu_spill r0, r1, r3, r4, r5, r6
    .if .Lnibbles && \pixels < 4
        mov     mask, #.Lnibble_mask
    .endif
1:
    .if .Lslides == 0
        ldr     tile, [sp, #.Ltile]
    .endif
    .if .Laffine
        ldr     start_a, [packed], #4
        ldr     start_b, [packed], #4
    .elseif .Lnibbles == 0
        ldr     bias, [packed], #4
    .endif
    .if \head
        mcu_conv_steps \head
    .else
        mcu_conv_each mcu_conv_start_sum, a
        mcu_conv_each mcu_conv_start_sum, b
    .endif
    .if \passes && .Lslides
        mcu_conv_in_slot (.Lfirst_tap / \stride), mcu_conv_sliding_loop, \copies
    .elseif \passes
2:
        mcu_conv_steps \copies
        ldr     x0, [sp, #.Ltile_end]
        cmp     tile, x0
        bne     2b
    .endif

    .if .Laffine
        mcu_conv_affine_outputs \shift_a, \shift_b
    .else
        mcu_conv_outputs
    .endif
    .ifnb \add_factor
        .set .Ladds, 1
        mcu_conv_start_addition \add_factor, \add_addend_factor, \add_offset, \add_shift, \
            \add_low, \add_high
    .endif

    mcu_conv_each mcu_conv_store, a, 0
    .if \made & 1
        mcu_conv_test_end
        bls     3f
    .endif
    mcu_conv_each mcu_conv_store, b, 1
    str     output, [sp, #.Loutput]
    mcu_conv_test_end
    bhi     1b
3:
    mcu_release 24
    pop     {r4-r11, pc}
    mcu_end_function \symbol, tile, x0, x1, x2, packed, weights_a, weights_b, next0, next1, \
        mask, next_a, multiplier_a, multiplier_b, addend, output, spare, factor, shifts, bias, sum_a0, \
        sum_b0, sum_a1, sum_b1, sum_a2, sum_b2, sum_a3, sum_b3, start_a, start_b, \
        addend_b, output_end, slid0, slid1, slid2, slid3
.endm

#endif
