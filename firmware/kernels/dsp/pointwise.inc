/* The inner loops of pointwise.h.
 *
 * The tile is as in conv_steps.inc, but lies on the stack. That frees its pointer's register, so
 * the four inputs of a step load together with its weights. Two steps are a quad, and each quad has
 * code of its own. A layer with fewer quads than the function holds jumps over the first few, so
 * layers of all sizes share one function. */
#ifndef MCU_DSP_POINTWISE_INC
#define MCU_DSP_POINTWISE_INC

#include "function.inc"
#include "pair.inc"
#include "requantize.inc"

/* Pixel 0's sums hold the starts, and so are written last. */
.macro mcu_pointwise_product side, pixel, x, factor
    .if .Lstarts
        smlad   sum_\side\pixel, \x, \factor, sum_\side\()0
    .else
        smlad   sum_\side\pixel, \x, \factor, sum_\side\pixel
    .endif
.endm

.macro mcu_pointwise_bytes
    ldr     weights, [packed], #4
    .irp pixel, 3, 2, 1, 0
        ldr     x\pixel, [sp, #(.Lstep + 4 * \pixel)]
    .endr
    .irp pixel, 3, 2, 1, 0
        mcu_pointwise_product a, \pixel, x\pixel, weights
    .endr
    sxtb16  weights, weights
    .irp pixel, 3, 2, 1, 0
        mcu_pointwise_product b, \pixel, x\pixel, weights
    .endr
.endm

.macro mcu_pointwise_load_two upper, lower
    ldr     x1, [sp, #(.Lstep + 4 * \upper)]
    ldr     x0, [sp, #(.Lstep + 4 * \lower)]
.endm

.macro mcu_pointwise_two side, upper, lower, factor
    mcu_pointwise_product \side, \upper, x1, \factor
    mcu_pointwise_product \side, \lower, x0, \factor
.endm

/* The word must outlast its first step, which leaves one register for both channels' weights. */
.macro mcu_pointwise_first_nibbles
    ldr     weights, [packed], #4
    mcu_pointwise_load_two 3, 2
    mcu_pair_nibble nibbles, weights, 0, mask
    mcu_pointwise_two a, 3, 2, nibbles
    mcu_pair_nibble nibbles, weights, 2, mask
    mcu_pointwise_two b, 3, 2, nibbles
    mcu_pointwise_load_two 1, 0
    mcu_pointwise_two b, 1, 0, nibbles
    mcu_pair_nibble nibbles, weights, 0, mask
    mcu_pointwise_two a, 1, 0, nibbles
.endm

.macro mcu_pointwise_last_nibbles
    mcu_pair_nibble nibbles, weights, 3, mask
    mcu_pair_nibble weights, weights, 1, mask
    mcu_pointwise_load_two 3, 2
    mcu_pointwise_two a, 3, 2, weights
    mcu_pointwise_two b, 3, 2, nibbles
    mcu_pointwise_load_two 1, 0
    mcu_pointwise_two a, 1, 0, weights
    mcu_pointwise_two b, 1, 0, nibbles
.endm

.macro mcu_pointwise_quad starts=0
    .set .Lstarts, \starts
    .if .Lnibbles
        mcu_pointwise_first_nibbles
    .else
        mcu_pointwise_bytes
    .endif
    .set .Lstarts, 0
    .set .Lstep, .Lstep + 16
    .if .Lnibbles
        mcu_pointwise_last_nibbles
    .else
        mcu_pointwise_bytes
    .endif
    .set .Lstep, .Lstep + 16
.endm

/* Points `to` at the next pixel, and notes where its outputs go. Past the end of the run the last
 * pixel is repeated, in its own place. */
.macro mcu_pointwise_next_pixel pixel, to, from
    cmp     r4, #\pixel
    itt     le
    movle   r5, #0
    movle   r6, #0
    adds    \to, \from, r5
    adds    r7, r7, r6
    str     r7, [sp, #(.Loffsets + 4 * (\pixel - 1))]
.endm

/* Widens the next four pixels into the end of the tile. */
.macro mcu_pointwise_gather
    ldr     r0, [sp, #.Linput]
    ldr     r4, [sp, #.Lpixels_left]
    ldr     r5, [sp, #.Lstride]
    ldr     r6, [sp, #.Lchannels]
    ldr     r7, [sp, #.Loutput]
    ldr     r12, [sp, #.Ldepth]
    adds    r7, r7, r6
    str     r7, [sp, #.Loutput_end]
    movs    r7, #0
    mcu_pointwise_next_pixel 1, r1, r0
    mcu_pointwise_next_pixel 2, r2, r1
    mcu_pointwise_next_pixel 3, r3, r2
    adds    r5, r5, r3
    str     r5, [sp, #.Linput]
    add     lr, sp, #.Ltile_bytes
    sub     r12, lr, r12, lsl #3
.Lwiden\@:
    ldr     r4, [r0], #4
    ldr     r5, [r1], #4
    ldr     r6, [r2], #4
    ldr     r7, [r3], #4
    sxtb16  r8, r4, ror #8
    sxtb16  r9, r5, ror #8
    sxtb16  r10, r6, ror #8
    sxtb16  r11, r7, ror #8
    .irp word, r4, r5, r6, r7
        sxtb16  \word, \word
    .endr
    stm     r12!, {r4-r11}
    cmp     r12, lr
    bne     .Lwiden\@
.endm

/* Adds the quads after the first to pixel 0 alone. The other pixels' sums serve as pointers. */
.macro mcu_pointwise_one_pixel done
    ldr     sum_a1, [sp, #.Ldepth]
    add     sum_b1, sp, #(.Ltile_bytes - 32)
    sub     sum_a1, sum_b1, sum_a1, lsl #3
    adds    sum_a1, sum_a1, #32
    cmp     sum_a1, sum_b1
    beq     \done
.Lquad\@:
    ldr     x1, [sum_a1, #16]
    ldr     x0, [sum_a1], #32
    ldr     weights, [packed], #4
    .if .Lnibbles
        mcu_pointwise_one_nibble a, x0, 0
        mcu_pointwise_one_nibble a, x1, 1
        mcu_pointwise_one_nibble b, x0, 2
        mcu_pointwise_one_nibble b, x1, 3
    .else
        ldr     x2, [packed], #4
        mcu_pointwise_one_step x0, weights
        mcu_pointwise_one_step x1, x2
    .endif
    cmp     sum_a1, sum_b1
    bne     .Lquad\@
    b       \done
.endm

.macro mcu_pointwise_one_nibble side, x, place
    mcu_pair_nibble nibbles, weights, \place, mask
    smlad   sum_\side\()0, \x, nibbles, sum_\side\()0
.endm

.macro mcu_pointwise_one_step x, word
    smlad   sum_a0, \x, \word, sum_a0
    sxtb16  \word, \word
    smlad   sum_b0, \x, \word, sum_b0
.endm

/* Pixel 0 comes last, and replaces any other that repeats it. */
.macro mcu_pointwise_store side
    strb    sum_\side\()3, [output, offset3]
    strb    sum_\side\()2, [output, offset2]
    strb    sum_\side\()1, [output, offset1]
    strb    sum_\side\()0, [output], #1
.endm

/* Defines an mcu_pointwise_run_t for layers of up to `quads` times four input channels. `odd` says
 * that the last pair has no B.
 *
 * For each pair `packed` has: A's start and B's, the weights of the last quad, those of the others,
 * and then both multipliers and B's addend. */
.macro mcu_pointwise_run symbol, quads, odd, form, shift_a, shift_b, low, high
    x0          .req r0
    x1          .req r1
    x2          .req r2
    x3          .req r3
    nibbles     .req r2
    mask        .req r3
    weights     .req r4
    packed      .req r5
    sum_a0      .req r6
    sum_b0      .req r7
    sum_a1      .req r8
    sum_b1      .req r9
    sum_a2      .req r10
    sum_b2      .req r11
    sum_a3      .req r12
    sum_b3      .req lr
    /* While outputs are stored. */
    output      .req r0
    offset1     .req r1
    offset2     .req r2
    offset3     .req r3
    output_end  .req r4
    /* On the stack, above the tile. */
    .set .Ltile_bytes, 32 * \quads
    .set .Loffsets, .Ltile_bytes
    .set .Loutput_end, .Ltile_bytes + 12
    .set .Linput, .Ltile_bytes + 16
    .set .Loutput, .Ltile_bytes + 20
    .set .Lpixels_left, .Ltile_bytes + 24
    .set .Lpacked, .Ltile_bytes + 28
    .set .Ldepth, .Ltile_bytes + 32
    .set .Lstride, .Ltile_bytes + 36
    .set .Lchannels, .Ltile_bytes + 40
    .set .Lentry, .Ltile_bytes + 44

    mcu_pair_format \form
    mcu_output_format 0, \low, \high, 0

    mcu_function \symbol
    mcu_save r4, r5, r6, r7, r8, r9, r10, r11, lr
    ldm     r3, {r4-r7}
    adr.w   r8, .Lsecond_quad\@
    adr.w   r9, .Lfirst_quad\@
    sub     r8, r8, r9
    lsrs    r3, r5, #2
    rsb     r3, r3, #\quads
    mla     r8, r3, r8, r9
    orr     r8, r8, #1
    mcu_spill r0, r1, r2, r4, r5, r6, r7, r8
    mcu_allocate .Linput
    b       .Ltile\@

    .set .Lstep, 0
.Lfirst_quad\@:
    mcu_pointwise_quad
.Lsecond_quad\@:
    .rept \quads - 2
        mcu_pointwise_quad
    .endr

.Lsummed\@:
    ldm     packed!, {r0-r2}
    .irp pixel, 0, 1, 2, 3
        mcu_pair_separate sum_a\pixel, sum_b\pixel
        mcu_linear_requantize sum_a\pixel, r0, \shift_a
        mcu_affine_requantize sum_b\pixel, r1, r2, \shift_b
    .endr
    ldr     output, [sp, #.Loutput]
    ldr     output_end, [sp, #.Loutput_end]
    ldr     offset1, [sp, #.Loffsets]
    ldr     offset2, [sp, #(.Loffsets + 4)]
    ldr     offset3, [sp, #(.Loffsets + 8)]
    mcu_pointwise_store a
    .if \odd
        cmp     output, output_end
        beq     .Ltile_done\@
    .endif
    mcu_pointwise_store b
    cmp     output, output_end
    beq     .Ltile_done\@
    str     output, [sp, #.Loutput]
.Lpair\@:
    .if .Lnibbles
        mov     mask, #.Lnibble_mask
    .endif
    ldr     sum_a0, [packed], #4
    ldr     sum_b0, [packed], #4
    mcu_pointwise_quad 1
    ldr     pc, [sp, #.Lentry]

.Ltile_done\@:
    ldr     r4, [sp, #.Lpixels_left]
    add     output, output, offset3
    str     output, [sp, #.Loutput]
    subs    r4, r4, #4
    ble     .Ldone\@
    str     r4, [sp, #.Lpixels_left]
    cmp     r4, #1
    bne     .Ltile\@
    adr.w   r4, .Lone_pixel\@
    adds    r4, r4, #1
    str     r4, [sp, #.Lentry]
.Ltile\@:
    mcu_pointwise_gather
    ldr     packed, [sp, #.Lpacked]
    b       .Lpair\@
.Lone_pixel\@:
    mcu_pointwise_one_pixel .Lsummed\@
.Ldone\@:
    mcu_release (.Lentry + 4)
    pop     {r4-r11, pc}
    mcu_end_function \symbol, x0, x1, x2, x3, nibbles, mask, weights, packed, output, offset1, \
        offset2, offset3, output_end, sum_a0, sum_b0, sum_a1, sum_b1, sum_a2, sum_b2, sum_a3, sum_b3
.endm

#endif
