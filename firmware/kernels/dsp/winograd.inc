/* The inner loops of winograd.h, which use F(4x4, 3x3) at the points 0, 1, -1, 2, -2 and infinity.
 *
 * Along one axis, six inputs a to f become six terms:
 *
 *     4a - 5c + e,  (e - 4c) +- (d - 4b),  (e - c) +- 2(d - b),  4b - 5d + f
 *
 * Each is multiplied by a transformed weight, giving m0 to m5, and four outputs are then:
 *
 *     m0 + (m1 + m2) + (m3 + m4),  (m1 - m2) + 2(m3 - m4),
 *     (m1 + m2) + 4(m3 + m4),      (m1 - m2) + 8(m3 - m4) + 2 m5
 *
 * Along both axes a tile has 36 terms for each input channel, and its outputs are 576 times too
 * large. They may wrap: multiplying by the inverse of 9 modulo 2^32 leaves 64 times the sum.
 *
 * Terms are int16, two input channels to a word, which is a step. They lie by vertical term, then
 * horizontal term, then step, then tile. */
#ifndef MCU_DSP_WINOGRAD_INC
#define MCU_DSP_WINOGRAD_INC

#include "function.inc"
#include "requantize.inc"

.set .Lwinograd_ninth, 0x38e38e39
/* Of a step. With the rest of the loop over channels, they fit a 2 KB instruction cache. */
.set .Lwinograd_copies, 16

/* Two channels are transformed together as the number low + 65536 * high. The macro `take` gets an
 * input by its place, and `give` stores a term. */
.macro mcu_winograd_terms take, give
    \take   t0, 1, t1, 3
    sub     t2, t1, t0
    sub     t0, t1, t0, lsl #2
    \take   t3, 5
    sub     t3, t3, t1
    sub     t3, t3, t2, lsl #2
    \give   t3, 5
    \take   t1, 2, t3, 4
    sub     t4, t3, t1, lsl #2
    add     t4, t4, t0
    \give   t4, 1
    sub     t4, t4, t0, lsl #1
    \give   t4, 2
    sub     t3, t3, t1
    \take   t4, 0
    sub     t4, t4, t1
    add     t4, t3, t4, lsl #2
    \give   t4, 0
    add     t4, t3, t2, lsl #1
    \give   t4, 3
    sub     t4, t3, t2, lsl #1
    \give   t4, 4
.endm

/* Inputs gain 128, so that widening them borrows nothing from the high half. */
.macro mcu_winograd_take_bytes to, place, more:vararg
    uxtb16  \to, word\place, ror #(8 * .Lodd)
    .ifnb \more
        mcu_winograd_take_bytes \more
    .endif
.endm

.macro mcu_winograd_give_work term, place
    str     \term, [work, #(24 * (6 * .Lodd + \place))]
.endm

/* Each term has e or f once. With 32768 more there, no low half borrows from the high one. */
.macro mcu_winograd_take_work to, place, more:vararg
    ldr     \to, [work, #(4 * \place)]
    .ifnb \more
        mcu_winograd_take_work \more
    .endif
    .if \place >= 4
        add     \to, \to, #0x8000
    .endif
.endm

.macro mcu_winograd_give_term term, place
    eor     word0, \term, #0x8000
    .if \place * .Lterm_bytes < 4096
        str     word0, [terms, #(\place * .Lterm_bytes)]
    .else
        add     word1, terms, #(4 * .Lterm_bytes)
        str     word0, [word1, #((\place - 4) * .Lterm_bytes)]
    .endif
.endm

/* Defines an mcu_winograd_inputs_t. It takes four channels at a time, down the columns into `work`
 * and from there along the rows. */
.macro mcu_winograd_inputs symbol, steps
    pixels  .req r1
    work    .req r2
    t0      .req r0
    t1      .req r3
    t2      .req r4
    t3      .req r5
    t4      .req r6
    word0   .req r7
    word1   .req r8
    word2   .req r9
    word3   .req r10
    word4   .req r11
    word5   .req r12
    left    .req lr
    /* Along the rows. */
    terms   .req r1
    halves  .req r9
    /* On the stack. */
    .set .Lterms, 0
    .set .Lpixels_slot, 4
    .set .Lchannel, 8

    .set .Lterm_bytes, 16 * \steps

    mcu_function \symbol
    mcu_save r4, r5, r6, r7, r8, r9, r10, r11, lr
    movs    r3, #0
    mcu_spill r0, r1, r3
.Lchannels\@:
    ldr     pixels, [sp, #.Lpixels_slot]
    mov     left, #6
.Lcolumn\@:
    ldm     pixels!, {r7-r12}
    ldr     t0, [sp, #.Lchannel]
    .irp place, 0, 1, 2, 3, 4, 5
        ldr     word\place, [word\place, t0]
    .endr
    .irp place, 0, 1, 2, 3, 4, 5
        eor     word\place, word\place, #0x80808080
    .endr
    .irp odd, 0, 1
        .set .Lodd, \odd
        mcu_winograd_terms mcu_winograd_take_bytes, mcu_winograd_give_work
    .endr
    adds    work, work, #4
    subs    left, left, #1
    bne     .Lcolumn\@

    subs    work, work, #24
    ldr     terms, [sp, #.Lterms]
    mov     halves, #2
    mcu_constant word3, (6 * .Lterm_bytes)
.Lstep\@:
    mov     left, #6
.Lrow\@:
    mcu_winograd_terms mcu_winograd_take_work, mcu_winograd_give_term
    adds    work, work, #24
    add     terms, terms, word3
    subs    left, left, #1
    bne     .Lrow\@
    mcu_add terms, terms, (16 - 36 * .Lterm_bytes), t0
    subs    halves, halves, #1
    bne     .Lstep\@

    sub     work, work, #(12 * 24)
    ldr     t0, [sp, #.Lchannel]
    str     terms, [sp, #.Lterms]
    adds    t0, t0, #4
    str     t0, [sp, #.Lchannel]
    cmp     t0, #(2 * \steps)
    bne     .Lchannels\@
    mcu_release 12
    pop     {r4-r11, pc}
    mcu_end_function \symbol, pixels, work, t0, t1, t2, t3, t4, word0, word1, word2, word3, word4, \
        word5, left, terms, halves
.endm

.macro mcu_winograd_multiply sum, term, weights, is_first
    .if \is_first
        smuad   \sum, \term, \weights
    .else
        smlad   \sum, \term, \weights, \sum
    .endif
.endm

/* Adds one step of one term to the sums of two channels: r6 to r9, and r10 to lr. */
.macro mcu_winograd_step is_first=0
    ldr     weights_b, [packed, #4]
    ldr     weights_a, [packed], #8
    ldr     x1, [terms, #4]
    ldr     x0, [terms], #8
    mcu_winograd_multiply r6, x0, weights_a, \is_first
    mcu_winograd_multiply r7, x1, weights_a, \is_first
    mcu_winograd_multiply r10, x0, weights_b, \is_first
    mcu_winograd_multiply r11, x1, weights_b, \is_first
    ldr     x1, [terms, #4]
    ldr     x0, [terms], #8
    mcu_winograd_multiply r8, x0, weights_a, \is_first
    mcu_winograd_multiply r9, x1, weights_a, \is_first
    mcu_winograd_multiply r12, x0, weights_b, \is_first
    mcu_winograd_multiply lr, x1, weights_b, \is_first
.endm

.macro mcu_winograd_compare
    ldr     x0, [sp, #.Lterm_end]
    cmp     terms, x0
.endm

/* Takes six sums that are `pitch` bytes apart to four, in r1 to r4. */
.macro mcu_winograd_combine pitch
    ldr     r1, [sums]
    ldr     r3, [sums, #\pitch]
    ldr     r2, [sums, #(2 * \pitch)]
    ldr     r5, [sums, #(3 * \pitch)]
    ldr     r6, [sums, #(4 * \pitch)]
    ldr     r4, [sums, #(5 * \pitch)]
    adds    r3, r3, r2
    sub     r2, r3, r2, lsl #1
    adds    r5, r5, r6
    sub     r6, r5, r6, lsl #1
    adds    r1, r1, r3
    adds    r1, r1, r5
    add     r3, r3, r5, lsl #2
    add     r4, r2, r4, lsl #1
    add     r4, r4, r6, lsl #3
    add     r2, r2, r6, lsl #1
.endm

.macro mcu_winograd_store sum, column
    mla     \sum, \sum, ninth, start
    .if .Lshift
        mcu_affine_requantize \sum, multiplier, addend, .Lshift
    .else
        add     \sum, addend, \sum, asr #6
        mcu_requantize \sum, multiplier, channel_shift, r6
    .endif
    strb    \sum, [r5, #(\column * .Lchannels)]
.endm

/* Makes one channel of the tile that `tile` points to, and moves `sums` on to the next tile's. */
.macro mcu_winograd_tile last_columns
    add     count, sums, #(6 * 32)
.Lcolumn\@:
    mcu_winograd_combine (6 * 32)
    str     r2, [sums, #(6 * 32)]
    str     r3, [sums, #(12 * 32)]
    str     r4, [sums, #(18 * 32)]
    str     r1, [sums], #32
    cmp     sums, count
    bne     .Lcolumn\@

    add     sums, sums, #(12 * 32)
    mov     count, #3
.Lrow\@:
    mcu_winograd_combine 32
    ldr     r6, [sp, #.Lchannel]
    ldr     r5, [tile, count, lsl #2]
    adds    r5, r5, r6
    .irp sum, 1, 2, 3, 4
        .if \sum - 1 == \last_columns && \sum > 1
            ldr     r6, [tile, #16]
            cmp     r6, #4
            blt     .Lstored\@
        .endif
        mcu_winograd_store r\sum, (\sum - 1)
    .endr
.Lstored\@:
    subs    sums, sums, #(6 * 32)
    subs    count, count, #1
    bpl     .Lrow\@
    adds    sums, sums, #(6 * 32 + 4)
.endm

/* Defines an mcu_winograd_outputs_t. `last_columns` are those of a row's last tile, or 0 for all.
 * A `shift` other than 0 is for mcu_affine_requantize.
 *
 * For each pair of channels `packed` has two words for each step of each term. Then each channel
 * has: start, multiplier, addend or bias, and shift. A term has 32 bytes of sums. */
.macro mcu_winograd_outputs symbol, steps, channels, last_columns, shift, zero_point, low, high, \
        unshifted
    terms       .req r0
    packed      .req r1
    x0          .req r2
    x1          .req r3
    weights_a   .req r4
    weights_b   .req r5
    /* While outputs are stored. */
    sums        .req r0
    tile        .req r7
    start       .req r8
    multiplier  .req r9
    addend      .req r10
    channel_shift .req r11
    ninth       .req r12
    count       .req lr
    /* On the stack. The first four are a copy of the batch's. */
    .set .Lterms, 0
    .set .Lsums, 4
    .set .Lpacked, 8
    .set .Ltiles_end, 12
    .set .Ltiles, 16
    .set .Lterms_end, 20
    .set .Lchannel, 24
    .set .Lnext_sums, 28
    .set .Lterm_end, 32

    .set .Lshift, \shift
    .set .Lchannels, \channels
    mcu_output_format \zero_point, \low, \high, \unshifted

    mcu_function \symbol
    mcu_save r4, r5, r6, r7, r8, r9, r10, r11, lr
    mcu_allocate 8
    add     r4, r0, #16
    ldm     r0, {r0-r3}
    mcu_add r5, r0, (36 * 16 * \steps), r5
    movs    r6, #0
    mcu_spill r0, r1, r2, r3, r4, r5, r6

.Lpair\@:
    ldr     terms, [sp, #.Lterms]
    ldr     packed, [sp, #.Lpacked]
    ldr     x0, [sp, #.Lsums]
.Lterm\@:
    str     x0, [sp, #.Lnext_sums]
    .if \steps - 1 > .Lwinograd_copies
        add     x1, terms, #(16 * \steps)
        str     x1, [sp, #.Lterm_end]
    .endif
    mcu_winograd_step 1
    mcu_repeat (\steps - 1), .Lwinograd_copies, mcu_winograd_step, mcu_winograd_compare
    ldr     x0, [sp, #.Lnext_sums]
    ldr     x1, [sp, #.Lterms_end]
    stm     x0!, {r6-r12, lr}
    cmp     terms, x1
    bne     .Lterm\@

    ldr     sums, [sp, #.Lsums]
    mcu_constant ninth, .Lwinograd_ninth
.Lnext_channel\@:
    ldm     packed!, {start, multiplier, addend, channel_shift}
    str     packed, [sp, #.Lpacked]
    ldr     tile, [sp, #.Ltiles]
.Ltile\@:
    mcu_winograd_tile \last_columns
    ldr     r1, [sp, #.Ltiles_end]
    adds    tile, tile, #20
    cmp     tile, r1
    bne     .Ltile\@

    ldr     r3, [sp, #.Lchannel]
    ldr     sums, [sp, #.Lsums]
    ldr     packed, [sp, #.Lpacked]
    adds    r3, r3, #1
    str     r3, [sp, #.Lchannel]
    movw    r2, #\channels
    cmp     r3, r2
    beq     .Ldone\@
    adds    sums, sums, #16
    lsrs    r3, r3, #1
    bcs     .Lnext_channel\@
    b       .Lpair\@
.Ldone\@:
    mcu_release 36
    pop     {r4-r11, pc}
    mcu_end_function \symbol, terms, packed, x0, x1, weights_a, weights_b, sums, tile, start, \
        multiplier, addend, channel_shift, ninth, count
.endm

#endif
