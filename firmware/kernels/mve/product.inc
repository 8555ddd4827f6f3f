/* Multiplies the inputs of one or two pixels by a matrix of weights.
 *
 * VMLADAV adds 16 products to an even-numbered core register, and there are eight of those. So a
 * tile is 2 pixels by 4 channels, or 1 pixel by a group of 4 or 8. A step is 16 inputs; weights of
 * zero fill the last, so what lies beyond the inputs does not matter.
 *
 * `packed` holds, for each group of channels: each step's 16 weights for each channel; and then,
 * for each four channels, their biases and their scales. A scale that all channels share comes
 * once, before the groups, as three words: left shift, multiplier and negated right shift.
 *
 * With `nibbles`, two channels share their bytes, and the even one has the high halves. The odd
 * one's weights are shifted up, so its sum is 16 times too large until the tile ends. */
#ifndef MCU_MVE_PRODUCT_INC
#define MCU_MVE_PRODUCT_INC

#include "vector.inc"

/* Opens a function that takes an input, an output, `packed` and perhaps one more argument. */
.macro mcu_mve_begin_product symbol, steps, group, output_channels, nibbles, format:vararg
    mcu_function \symbol
    mcu_mve_output_format \format
    .set .Lsteps, \steps
    .set .Lgroup, \group
    .set .Lnibbles, \nibbles
    .set .Loutput_channels, \output_channels
    .set .Lwalks, \steps > 8        /* a vector load's offset reaches 127 bytes */

    first   .req r1                 /* the inputs of each pixel */
    second  .req r3
    packed  .req r5
    output  .req r7
    passes  .req r9
    groups  .req r11

    mcu_save r4, r5, r6, r7, r8, r9, r10, r11, lr
    .if !.Lper_channel
        mcu_save_vfp d8, d9, d10, d11, d12, d13
        ldm     r2!, {r4-r6}
        vdup.32 q4, r4
        vdup.32 q5, r5
        vdup.32 q6, r6
    .endif
    mov     output, r1

    /* The arguments stay on the stack. The slot of the output says where pairs of pixels end. */
    mcu_spill r0, r1, r2, r3
    .set .Linput_slot, 0
    .set .Lend_slot, 4
    .set .Lpacked_slot, 8
    .set .Lextra_slot, 12
.endm

.macro mcu_mve_return_from_product
    .cfi_remember_state
    mcu_release 16
    .if !.Lper_channel
        mcu_restore_vfp d8, d9, d10, d11, d12, d13
    .endif
    pop     {r4-r11, pc}
    .cfi_restore_state              /* for any subroutine that follows */
.endm

.macro mcu_mve_end_product symbol
    mcu_end_function \symbol, first, second, packed, output, passes, groups
.endm

.macro mcu_mve_load_step inputs, from
    .if .Lwalks
        vldrb.u8 \inputs, [\from], #16
    .else
        vldrb.u8 \inputs, [\from, #(16 * .Lstep)]
    .endif
.endm

.macro mcu_mve_dot sum, inputs
    .if .Lstep
        vmladava.s8 \sum, \inputs, q2
    .else
        vmladav.s8 \sum, \inputs, q2
    .endif
.endm

/* Loads and products take turns, since the core overlaps one with the other. */
.macro mcu_mve_channel_step channel, first_sum, second_sum
    .if \channel < .Lchannels
        .if .Lnibbles == 0
            vldrb.u8 q2, [packed], #16
        .elseif \channel % 2 == 0
            vldrb.u8 q3, [packed], #16
            vshr.s8 q2, q3, #4
        .else
            vshl.i8 q2, q3, #4
        .endif
        mcu_mve_dot \first_sum, q0
        .if .Lpixels == 2
            .if \channel == 0
                mcu_mve_load_step q1, second
            .endif
            mcu_mve_dot \second_sum, q1
        .endif
    .endif
.endm

.macro mcu_mve_step
    mcu_mve_load_step q0, first
    mcu_mve_channel_step 0, r0, r8
    mcu_mve_channel_step 1, r2, r10
    mcu_mve_channel_step 2, r4, r12
    mcu_mve_channel_step 3, r6, lr
    mcu_mve_channel_step 4, r8
    mcu_mve_channel_step 5, r10
    mcu_mve_channel_step 6, r12
    mcu_mve_channel_step 7, lr
    .set .Lstep, .Lstep + 1
.endm

.macro mcu_mve_count_pass
    subs    passes, #1
.endm

/* Takes vectors of sums of the same four channels to outputs. r0 holds the zero point. */
.macro mcu_mve_finish sums:vararg
    vldrw.u32 q2, [packed], #16
    .irp sum, \sums
        vadd.i32 \sum, \sum, q2
    .endr
    .if .Lper_channel
        mcu_mve_rescale q2, q2, q2, q3, \sums
    .else
        mcu_mve_rescale q4, q5, q6, q3, \sums
    .endif
    .irp sum, \sums
        mcu_mve_narrow \sum, r0, q3
    .endr
.endm

/* Stores up to four outputs. */
.macro mcu_mve_store outputs, count, address:vararg
    .if (\count) < 4
        movs    r4, #(\count)
        vctp.32 r4
        vpst
        vstrbt.32 \outputs, \address
    .else
        vstrb.32 \outputs, \address
    .endif
.endm

.macro mcu_mve_store_next outputs, count
    .if (\count) < 4
        mcu_mve_store \outputs, \count, [output], #(\count)
    .else
        mcu_mve_store \outputs, 4, [output], #4
    .endif
.endm

.macro mcu_mve_tile channels
    .set .Lchannels, \channels
    .set .Lstep, 0
    .if !.Lwalks
        .rept .Lsteps
            mcu_mve_step
        .endr
    .else
        mcu_mve_step
        .if .Lsteps - 1 > 8
            mcu_mve_constant passes, ((.Lsteps - 1 + 7) / 8)
        .endif
        mcu_repeat (.Lsteps - 1), 8, mcu_mve_step, mcu_mve_count_pass
        mcu_add first, first, (-16 * .Lsteps), passes
        .if .Lpixels == 2
            mcu_add second, second, (-16 * .Lsteps), passes
        .endif
    .endif

    .if .Lnibbles
        asrs    r2, r2, #4
        asrs    r6, r6, #4
        .if .Lpixels == 2 || .Lchannels > 4
            asr     r10, r10, #4
            asr     lr, lr, #4
        .endif
    .endif

    /* The first core register named goes to the second lane named. */
    vmov    q0[2], q0[0], r0, r4
    vmov    q0[3], q0[1], r2, r6
    .if .Lpixels == 2 || .Lchannels > 4
        vmov    q1[2], q1[0], r8, r12
        vmov    q1[3], q1[1], r10, lr
    .endif
    mcu_mve_constant r0, .Lzero_point

    .if .Lpixels == 2
        mcu_mve_finish q0, q1
        .if .Loutput_channels < 128
            mcu_mve_store q1, .Lchannels, [output, #.Loutput_channels]
        .else
            mcu_add r2, output, .Loutput_channels, r2
            mcu_mve_store q1, .Lchannels, [r2]
        .endif
        mcu_mve_store_next q0, .Lchannels
    .else
        mcu_mve_finish q0
        mcu_mve_store_next q0, .Lchannels
        .if .Lchannels > 4
            mcu_mve_finish q1
            mcu_mve_store_next q1, (.Lchannels - 4)
        .endif
    .endif
.endm

/* Makes every channel of the pixels at `first` and `second`, and moves `output` past them. */
.macro mcu_mve_multiply pixels
    .set .Lpixels, \pixels
    ldr     packed, [sp, #.Lpacked_slot]
    .if .Loutput_channels >= .Lgroup
        mcu_mve_constant groups, (.Loutput_channels / .Lgroup)
.Lnext_group\@:
        mcu_mve_tile .Lgroup
        subs    groups, #1
        bne     .Lnext_group\@
    .endif
    .if .Loutput_channels % .Lgroup
        mcu_mve_tile (.Loutput_channels % .Lgroup)
    .endif
    .if \pixels == 2
        mcu_add output, output, .Loutput_channels, r0
    .endif
.endm

/* Makes a row of pixels, two by two. The macro `find` takes a count, and points `first` and
 * `second` at the inputs of that many more pixels. */
.macro mcu_mve_multiply_row width, find
    .if \width >= 2
        mcu_add r0, output, (\width / 2 * 2 * .Loutput_channels), r0
        str     r0, [sp, #.Lend_slot]
.Lnext_pair\@:
        \find   2
        mcu_mve_multiply 2
        ldr     r0, [sp, #.Lend_slot]
        cmp     output, r0
        bne     .Lnext_pair\@
    .endif
    .if \width % 2
        \find   1
        mcu_mve_multiply 1
    .endif
.endm

#endif
