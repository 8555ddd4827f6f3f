/* The loops of matmul.h. Four channels of a pixel are made together, and both operands lose their
 * zero points as they are widened. */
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
.macro mcu_matmul_group channels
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
    .set .Ldepth, \depth
    .set .Lmultiplier, \multiplier
    .set .Lshift, \shift
    .set .Lzero_point, \zero_point

    mcu_function \symbol
    mcu_save r4, r5, r6, r7, r8, r9, r10, r11, lr
    mcu_constant word, \pixels
    mcu_spill r1, r3, r4
    mcu_constant input_offsets, ((-(\input_zero) & 0xffff) * 0x10001)
    mcu_constant weight_offsets, ((-(\weight_zero) & 0xffff) * 0x10001)
1:
    ldr     weights, [sp, #.Lmatmul_weights]
    .if \channels >= 8
        mcu_constant word, (\channels/4)
        str     word, [sp, #.Lmatmul_groups]
    .endif
2:
    .if \channels >= 4
        mcu_matmul_group 4
    .endif
    .if \channels >= 8
        mcu_matmul_count .Lmatmul_groups, 2b
    .endif
    .if \channels & 3
        mcu_matmul_group (\channels&3)
    .endif
    addw    input, input, #\depth
    mcu_matmul_count .Lmatmul_pixels, 1b
    mcu_release 12
    pop     {r4-r11, pc}
    mcu_end_function \symbol, input, weights, output, word, sum0, sum1, sum2, sum3, even, \
        inputs_even, inputs_odd, input_offsets, weight_offsets, end
.endm

#endif
