/* The inner loops of winograd.h.
 *
 * Along one axis, four inputs a, b, c, d become the terms a - c, b + c, c - b and d - b. Each is
 * multiplied by a transformed weight, giving p, q, r, s, and two outputs are then p + q + r and
 * q - r + s. Along both axes, a tile of 2x2 outputs has 16 terms for each input channel.
 *
 * A strip is four tiles. Its terms are int16, two input channels to a word, which is a step. They
 * lie by step, then vertical term, then horizontal term, then tile. */
#ifndef MCU_DSP_WINOGRAD_INC
#define MCU_DSP_WINOGRAD_INC

#include "function.inc"
#include "requantize.inc"

.set .Lwinograd_term, 16
.set .Lwinograd_line, 4 * .Lwinograd_term
.set .Lwinograd_step, 4 * .Lwinograd_line
/* Of a step. With the rest of the loop over channels, they fit a 2 KB instruction cache. */
.set .Lwinograd_copies, 16

.macro mcu_winograd_vertical step, rotation:vararg
    sxtb16  r10, r6, \rotation
    sxtb16  r11, r7, \rotation
    sxtb16  r12, r8, \rotation
    ssub16  r10, r10, r12
    str     r10, [to, #(\step * .Lwinograd_step)]
    sadd16  r10, r11, r12
    str     r10, [to, #(\step * .Lwinograd_step + .Lwinograd_line)]
    ssub16  r10, r12, r11
    str     r10, [to, #(\step * .Lwinograd_step + 2 * .Lwinograd_line)]
    sxtb16  r10, r9, \rotation
    ssub16  r10, r10, r11
    str     r10, [to, #(\step * .Lwinograd_step + 3 * .Lwinograd_line)]
.endm

/* Defines an mcu_winograd_column_t. A strip's ten columns wait in the first ten of the sixteen
 * words that their horizontal terms will fill. */
.macro mcu_winograd_column symbol, steps
    to      .req r0
    left    .req r1

    mcu_function \symbol
    mcu_save r4, r5, r6, r7, r8, r9, r10, r11, lr
    ldm     r1, {r2-r5}
    movs    left, #(\steps / 2)
1:
    ldr     r6, [r2], #4
    ldr     r7, [r3], #4
    ldr     r8, [r4], #4
    ldr     r9, [r5], #4
    mcu_winograd_vertical 0, ror #0
    mcu_winograd_vertical 1, ror #8
    add     to, to, #(2 * .Lwinograd_step)
    subs    left, left, #1
    bne     1b
    pop     {r4-r11, pc}
    mcu_end_function \symbol, to, left
.endm

.macro mcu_winograd_horizontal tile, a, b, c, d
    ssub16  r11, \a, \c
    str     r11, [terms, #(4 * \tile)]
    sadd16  r11, \b, \c
    str     r11, [terms, #(4 * \tile + .Lwinograd_term)]
    ssub16  r11, \c, \b
    str     r11, [terms, #(4 * \tile + 2 * .Lwinograd_term)]
    ssub16  r11, \d, \b
    str     r11, [terms, #(4 * \tile + 3 * .Lwinograd_term)]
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
    ldr     x0, [terms], #(.Lwinograd_step - 8)
    mcu_winograd_multiply r8, x0, weights_a, \is_first
    mcu_winograd_multiply r9, x1, weights_a, \is_first
    mcu_winograd_multiply r12, x0, weights_b, \is_first
    mcu_winograd_multiply lr, x1, weights_b, \is_first
.endm

.macro mcu_winograd_compare
    ldr     x0, [sp, #.Lterms_end]
    cmp     terms, x0
.endm

/* Loads the sums of one vertical term, and leaves its two horizontal outputs in `left` and `right`. */
.macro mcu_winograd_outputs line, left, right
    ldr     \left, [sums, #(128 * \line)]
    ldr     r2, [sums, #(128 * \line + 32)]
    ldr     r3, [sums, #(128 * \line + 64)]
    ldr     \right, [sums, #(128 * \line + 96)]
    add     \left, \left, r2
    add     \left, \left, r3
    add     \right, \right, r2
    sub     \right, \right, r3
.endm

/* The sum is exact, and four times too large. Only the bias can make it wrap. */
.macro mcu_winograd_store sum, row, offset
    add     \sum, bias, \sum, asr #2
    mcu_requantize \sum, multiplier, shift, r2
    strb    \sum, [\row, #\offset]
.endm

/* Defines an mcu_winograd_strip_t. `is_odd` says that a row's last tile has only one column.
 *
 * For each pair of channels `packed` has two words for each step of each term, and then each
 * channel's bias, multiplier and shift. */
.macro mcu_winograd_strip symbol, steps, channels, is_odd, zero_point, low, high, unshifted
    terms       .req r0
    packed      .req r1
    x0          .req r2
    x1          .req r3
    weights_a   .req r4
    weights_b   .req r5
    /* While outputs are stored. */
    sums        .req r0
    upper       .req r8
    lower       .req r9
    bias        .req r10
    multiplier  .req r11
    shift       .req r12
    /* On the stack. The first six are a copy of the operands. */
    .set .Lterms, 0
    .set .Lsums, 4
    .set .Lpacked, 8
    .set .Lupper, 12
    .set .Llower, 16
    .set .Lbytes, 20
    .set .Lterms_end, 24    /* where `terms` stands after this term's last step */
    .set .Lnext_sums, 28
    .set .Lupper_end, 32
    .set .Lchannels_made, 36
    .set .Lframe, 44

    mcu_output_format \zero_point, \low, \high, \unshifted

    mcu_function \symbol
    mcu_save r4, r5, r6, r7, r8, r9, r10, r11, lr
    mcu_allocate .Lframe
    ldm     r0, {r0-r5}
    stm     sp, {r0-r5}
    movs    r1, #0
    str     r1, [sp, #.Lchannels_made]

    add     lr, terms, #(\steps * .Lwinograd_step)
1:
    ldm     terms, {r1-r10}
    mcu_winograd_horizontal 0, r1, r2, r3, r4
    mcu_winograd_horizontal 1, r3, r4, r5, r6
    mcu_winograd_horizontal 2, r5, r6, r7, r8
    mcu_winograd_horizontal 3, r7, r8, r9, r10
    adds    terms, terms, #.Lwinograd_line
    cmp     terms, lr
    bne     1b

.Lpair\@:
    ldr     terms, [sp, #.Lterms]
    ldr     packed, [sp, #.Lpacked]
    ldr     x0, [sp, #.Lsums]
.Lterm\@:
    str     x0, [sp, #.Lnext_sums]
    .if \steps - 1 > .Lwinograd_copies
        add     x1, terms, #(\steps * .Lwinograd_step)
        str     x1, [sp, #.Lterms_end]
    .endif
    mcu_winograd_step 1
    mcu_repeat (\steps - 1), .Lwinograd_copies, mcu_winograd_step, mcu_winograd_compare
    ldr     x0, [sp, #.Lnext_sums]
    ldr     x1, [sp, #.Lterms]
    stm     x0!, {r6-r12, lr}
    sub     terms, terms, #(\steps * .Lwinograd_step)
    adds    terms, terms, #.Lwinograd_term
    subs    x1, terms, x1
    cmp     x1, #.Lwinograd_step
    bne     .Lterm\@

    ldr     sums, [sp, #.Lsums]
.Lchannel\@:
    ldm     packed!, {bias, multiplier, shift}
    str     packed, [sp, #.Lpacked]
    ldr     upper, [sp, #.Lupper]
    ldr     lower, [sp, #.Llower]
    ldr     r2, [sp, #.Lbytes]
    ldr     r3, [sp, #.Lchannels_made]
    add     upper, upper, r3
    add     lower, lower, r3
    add     r2, r2, upper
    str     r2, [sp, #.Lupper_end]
.Ltile\@:
    mcu_winograd_outputs 0, r4, r5
    mcu_winograd_outputs 1, r6, r7
    add     r4, r4, r6
    add     r5, r5, r7
    mcu_winograd_outputs 2, r1, lr
    add     r4, r4, r1
    add     r5, r5, lr
    subs    r6, r6, r1
    sub     r7, r7, lr
    mcu_winograd_outputs 3, r1, lr
    add     r6, r6, r1
    add     r7, r7, lr
    ldr     r3, [sp, #.Lupper_end]
    mcu_winograd_store r4, upper, 0
    mcu_winograd_store r6, lower, 0
    .if \is_odd
        addw    r2, upper, #\channels
        cmp     r2, r3
        beq     .Lstored\@
    .endif
    mcu_winograd_store r5, upper, \channels
    mcu_winograd_store r7, lower, \channels
    adds    sums, sums, #4
    addw    upper, upper, #(2 * \channels)
    addw    lower, lower, #(2 * \channels)
    cmp     upper, r3
    bne     .Ltile\@
.Lstored\@:
    ldr     r3, [sp, #.Lchannels_made]
    ldr     sums, [sp, #.Lsums]
    ldr     packed, [sp, #.Lpacked]
    adds    r3, r3, #1
    str     r3, [sp, #.Lchannels_made]
    movw    r2, #\channels
    cmp     r3, r2
    beq     .Ldone\@
    adds    sums, sums, #16
    lsrs    r3, r3, #1
    bcs     .Lchannel\@
    b       .Lpair\@
.Ldone\@:
    mcu_release .Lframe
    pop     {r4-r11, pc}
    mcu_end_function \symbol, terms, packed, x0, x1, weights_a, weights_b, sums, upper, lower, \
        bias, multiplier, shift
.endm

#endif
