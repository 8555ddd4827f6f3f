/* The loops of matmul.h. With bytes, four channels of a pixel are made together, and both operands
 * lose their zero points as they are widened. With int16 it is two, whose sums have 64 bits.
 * .Ldepth counts bytes. */
#ifndef MCU_DSP_MATMUL_INC
#define MCU_DSP_MATMUL_INC

#include "elements.inc"
#include "scale.inc"

/* On the stack. */
.set .Lmatmul_weights, 0
.set .Lmatmul_pixels, 4
.set .Lmatmul_groups, 8

/* Leaves the even bytes of `word` in `even`, and the odd ones in `word`. */
.macro mcu_matmul_widen even, word, offsets
    .if .Lelement_signed
        sxtab16 \even, \offsets, \word
        sxtab16 \word, \offsets, \word, ror #8
    .else
        uxtab16 \even, \offsets, \word
        uxtab16 \word, \offsets, \word, ror #8
    .endif
.endm

/* Loads `bytes`, which is 1, 2 or 4. The first channel's load comes last, and moves the pointer. */
.macro mcu_matmul_load to, pointer, channel, suffix, bytes
    .if \channel
        ldr\suffix \to, [\pointer, #(\channel * .Ldepth)]
    .else
        ldr\suffix \to, [\pointer], #\bytes
    .endif
.endm

/* Short loads fill only the low halves. */
.macro mcu_matmul_step bytes=4, suffix
    mcu_matmul_load inputs_odd, input, 0, \suffix, \bytes
    .irp c, 3, 2, 1, 0
        .if \c < .Lgroup
            mcu_matmul_load word, weights, \c, \suffix, \bytes
            .if \c == .Lgroup - 1
                mcu_matmul_widen inputs_even, inputs_odd, input_offsets
            .endif
            mcu_matmul_widen even, word, weight_offsets
            .if \bytes == 4
                smlad   sum\c, inputs_even, even, sum\c
                smlad   sum\c, inputs_odd, word, sum\c
            .else
                smlabb  sum\c, inputs_even, even, sum\c
                .if \bytes == 2
                    smlabb  sum\c, inputs_odd, word, sum\c
                .endif
            .endif
        .endif
    .endr
.endm

.macro mcu_matmul_compare
    cmp     input, end
.endm

/* Makes `channels` channels. `input` comes back to where it was, and `weights` moves past them. */
.macro mcu_matmul_byte_group channels
    .set .Lgroup, \channels
    .irp c, 0, 1, 2, 3
        .if \c < \channels
            mov     sum\c, #0
        .endif
    .endr
    .if .Ldepth / 4 > 4
        addw    end, input, #(.Ldepth / 4 * 4)
    .endif
    mcu_repeat (.Ldepth/4), 4, mcu_matmul_step, mcu_matmul_compare
    .if .Ldepth & 2
        mcu_matmul_step 2, h
    .endif
    .if .Ldepth & 1
        mcu_matmul_step 1, b
    .endif
    subw    input, input, #.Ldepth
    addw    weights, weights, #((\channels - 1) * .Ldepth)
    mcu_rescale .Lmultiplier, .Lshift, word, sum0, sum1, sum2, sum3
    .irp c, 0, 1, 2, 3
        .if \c < \channels
            mcu_advance sum\c, .Lzero_point, word
            mcu_store_element sum\c, output, word
        .endif
    .endr
.endm

.macro mcu_matmul_long_step bytes=4, suffix, product=smlald
    mcu_matmul_load inputs_odd, input, 0, \suffix, \bytes
    .if .Lgroup == 2
        mcu_matmul_load even, weights, 1, \suffix, \bytes
    .endif
    mcu_matmul_load word, weights, 0, \suffix, \bytes
    \product sum0, sum1, inputs_odd, word
    .if .Lgroup == 2
        \product sum2, sum3, inputs_odd, even
    .endif
.endm

/* As mcu_rescale_wide, whose short multiplier is in `inputs_even`. */
.macro mcu_matmul_long_store low, high
    .set .Lplaces, 15 - .Lshift
    mcu_constant word, ((1 << (.Lplaces - 1)) & 0xffffffff)
    mcu_constant even, ((1 << (.Lplaces - 1)) >> 32)
    umlal   word, even, \low, inputs_even
    mla     even, \high, inputs_even, even
    .if .Lplaces < 32
        lsl     even, even, #(32 - .Lplaces)
        orr     even, even, word, lsr #.Lplaces
    .elseif .Lplaces > 32
        asr     even, even, #(.Lplaces - 32)
    .endif
    mcu_advance even, .Lzero_point, word
    mcu_store_element even, output, word
.endm

.macro mcu_matmul_long_group channels
    .set .Lgroup, \channels
    .irp c, 0, 1, 2, 3
        movs    sum\c, #0
    .endr
    .if .Ldepth / 4 > 8
        addw    end, input, #(.Ldepth / 4 * 4)
    .endif
    mcu_repeat (.Ldepth/4), 8, mcu_matmul_long_step, mcu_matmul_compare
    .if .Ldepth & 2
        mcu_matmul_long_step 2, h, smlalbb
    .endif
    subw    input, input, #.Ldepth
    mcu_matmul_long_store sum0, sum1
    .if \channels == 2
        addw    weights, weights, #.Ldepth
        mcu_matmul_long_store sum2, sum3
    .endif
.endm

.macro mcu_matmul_group channels
    .if .Lelement_bytes == 2
        mcu_matmul_long_group \channels
    .else
        mcu_matmul_byte_group \channels
    .endif
.endm

/* Counts down a word on the stack, and goes back to `label` until it is zero. */
.macro mcu_matmul_count place, label
    ldr     word, [sp, #\place]
    subs    word, word, #1
    str     word, [sp, #\place]
    bne     \label
.endm

/* Defines an mcu_matmul_row_t. */
.macro mcu_matmul_row symbol, pixels, depth, channels, input_zero, weight_zero, multiplier, shift, \
        zero_point, element_bytes, is_signed, low, high
    input           .req r0
    weights         .req r1
    output          .req r2
    word            .req r3
    sum0            .req r4
    sum1            .req r5
    sum2            .req r6
    sum3            .req r7
    even            .req r8
    inputs_even     .req r9
    inputs_odd      .req r10
    input_offsets   .req r11
    weight_offsets  .req r12
    end             .req lr
    mcu_element_format \element_bytes, \is_signed, \low, \high
    .set .Ldepth, \depth * \element_bytes
    .set .Lat_once, 4 / \element_bytes
    .set .Lmultiplier, \multiplier
    .set .Lshift, \shift
    .set .Lzero_point, \zero_point

    mcu_function \symbol
    mcu_save r4, r5, r6, r7, r8, r9, r10, r11, lr
    mcu_constant word, \pixels
    mcu_spill r1, r3, r4
    .if \element_bytes == 2
        mcu_constant inputs_even, \multiplier
    .else
        mcu_constant input_offsets, ((-(\input_zero) & 0xffff) * 0x10001)
        mcu_constant weight_offsets, ((-(\weight_zero) & 0xffff) * 0x10001)
    .endif
1:
    ldr     weights, [sp, #.Lmatmul_weights]
    .if \channels >= 2 * .Lat_once
        mcu_constant word, (\channels/.Lat_once)
        str     word, [sp, #.Lmatmul_groups]
    .endif
2:
    .if \channels >= .Lat_once
        mcu_matmul_group .Lat_once
    .endif
    .if \channels >= 2 * .Lat_once
        mcu_matmul_count .Lmatmul_groups, 2b
    .endif
    .if \channels % .Lat_once
        mcu_matmul_group (\channels&(.Lat_once-1))
    .endif
    addw    input, input, #.Ldepth
    mcu_matmul_count .Lmatmul_pixels, 1b
    mcu_release 12
    pop     {r4-r11, pc}
    mcu_end_function \symbol, input, weights, output, word, sum0, sum1, sum2, sum3, even, \
        inputs_even, inputs_odd, input_offsets, weight_offsets, end
.endm

#endif
