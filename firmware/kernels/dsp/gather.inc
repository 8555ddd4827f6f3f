/* Fills the tile that conv.inc multiplies, from runs of adjacent inputs. It reads no other byte.
 *
 * Each line of a run becomes steps. Four inputs make two: the even bytes, then the odd ones. An
 * odd input at the end has a step to itself, whose upper half meets a weight of zero; but with
 * `paired`, every second line puts its own there. */
#ifndef MCU_DSP_GATHER_INC
#define MCU_DSP_GATHER_INC

#include "function.inc"

/* Widens the 1, 2 or 4 `bytes` at offset .Lfrom, for each of `slots` slots, to offset .Lto. */
.macro mcu_gather_piece slots, bytes, store=str
    .irp slot, 0, 1, 2, 3
        .if \slot < \slots && \bytes == 4
            ldr     word\slot, [from, #(.Lfrom + \slot * .Lstride)]
        .elseif \slot < \slots && \bytes == 2
            ldrh    word\slot, [from, #(.Lfrom + \slot * .Lstride)]
        .elseif \slot < \slots
            ldrsb   word\slot, [from, #(.Lfrom + \slot * .Lstride)]
        .endif
    .endr
    .irp slot, 0, 1, 2, 3
        .if \slot < \slots
            .if \bytes == 4
                sxtb16  spare, word\slot, ror #8
                str     spare, [to, #(.Lto + .Lstep_bytes + 4 * \slot)]
            .elseif \bytes == 2
                orr     word\slot, word\slot, word\slot, lsl #8
            .endif
            .if \bytes > 1
                sxtb16  word\slot, word\slot
            .endif
            \store  word\slot, [to, #(.Lto + 4 * \slot)]
        .endif
    .endr
    .set .Lfrom, .Lfrom + \bytes
    .set .Lto, .Lto + (\bytes + 1) / 2 * .Lstep_bytes
.endm

.macro mcu_gather_eight
    ldr     word1, [from, #4]
    ldr     word0, [from], #8
    .irp word, word0, word1
        sxtb16  spare, \word, ror #8
        sxtb16  \word, \word
        str     spare, [to, #.Lstep_bytes]
        str     \word, [to], #(2 * .Lstep_bytes)
    .endr
.endm

.macro mcu_gather_compare
    cmp     from, end
.endm

/* Widens one line from `from`, and moves `to` past it. */
.macro mcu_gather_line slots, is_second, unroll
    .set .Lleft, .Llength
    .if \is_second
        .set .Lleft, .Lleft - 1
        .set .Lfrom, .Lleft
        .set .Lto, 2 - .Lstep_bytes
        mcu_gather_piece \slots, 1, strh
    .endif
    .if \slots == 1
        .if .Lleft / 8 > \unroll
            mcu_add end, from, (.Lleft / 8 * 8), spare
        .endif
        mcu_repeat (.Lleft / 8), \unroll, mcu_gather_eight, mcu_gather_compare
        .set .Lleft, .Lleft & 7
    .endif
    .set .Lfrom, 0
    .set .Lto, 0
    .rept .Lleft / 4
        mcu_gather_piece \slots, 4
    .endr
    .irp bytes, 2, 1
        .if .Lleft & \bytes
            mcu_gather_piece \slots, \bytes
        .endif
    .endr
    .if .Lto
        add     to, to, #.Lto
    .endif
.endm

/* Takes the next entry of mcu_list_lines. It leaves EQ for padding, and LT at the end. */
.macro mcu_gather_next_line
    ldr     from, [line], #4
    cmn     from, #1
.endm

/* Widens every line. The macro `locate` turns an entry in `from` into an address. */
.macro mcu_gather_lines slots, locate, unroll
    mcu_gather_next_line
.Lline\@:
    \locate
    mcu_gather_line \slots, 0, \unroll
    .if .Lpaired
        mcu_gather_next_line
        blt     .Lgathered\@
        \locate
        mcu_gather_line \slots, 1, \unroll
    .endif
    .if .Llines > 1
        mcu_gather_next_line
        bge     .Lline\@
    .endif
.Lgathered\@:
.endm

.macro mcu_locate_in_line
    .if .Lpadded_y
        ite     eq
        moveq   from, padding
        addne   from, from, base
    .else
        add     from, from, base
    .endif
.endm

/* Copies the `count` inputs at `base` in the line to `origin`, which is among padding in `edge`. */
.macro mcu_locate_in_edge
    .if .Lpadded_y
        it      eq
        moveq   from, padding
        beq     .Llocated\@
    .endif
    add     from, from, base
    .if .Llength > 4
        subs    end, count, #4
        blt     .Lbytes\@
.Lwords\@:
        ldr     word0, [from, end]
        str     word0, [origin, end]
        subs    end, end, #4
        bgt     .Lwords\@
        ldr     word0, [from]
        str     word0, [origin]
        b       .Lcopied\@
    .endif
.Lbytes\@:
    sub     end, count, #1                  /* the first, last and middle of up to three */
    lsr     spare, count, #1
    ldrb    word0, [from]
    ldrb    word1, [from, end]
    ldrb    from, [from, spare]
    strb    word0, [origin]
    strb    word1, [origin, end]
    strb    from, [origin, spare]
.Lcopied\@:
    mov     from, edge
.Llocated\@:
.endm

/* Branches unless the `bytes` from `start` are all in the line. */
.macro mcu_unless_inside start, bytes, label
    .if .Lline_length < \bytes
        b       \label
    .else
        mcu_constant spare, (.Lline_length - \bytes)
        cmp     \start, spare
        bhi     \label
    .endif
.endm

/* Fills one slot whose run is partly padding, or goes to `outside` if it is wholly so. */
.macro mcu_gather_edge outside
    bic     base, origin, origin, asr #31   /* where the inputs start */
    mcu_add end, origin, .Llength, spare
    mcu_constant spare, .Lline_length
    cmp     end, spare
    it      gt
    movgt   end, spare
    subs    end, end, base
    ble     \outside
    push    {count, origin}                 /* The EHABI describes only a function's prologue. */
    mcu_grow_frame 8
    mov     count, end
    sub     origin, base, origin
    add     origin, origin, edge
    add     base, base, input
    ldr     word0, [padding]
    mcu_constant word1, ((.Llength - 1) / 4)
.Lpad\@:
    str     word0, [edge, word1, lsl #2]
    subs    word1, word1, #1
    bge     .Lpad\@
    mcu_gather_lines 1, mcu_locate_in_edge, 1
    pop     {count, origin}
    mcu_grow_frame (-8)
.endm

.macro mcu_gather_padding_step
    str     word0, [to], #.Lstep_bytes
.endm

.macro mcu_gather_padding_compare
    cmp     to, end
.endm

/* Defines an mcu_conv_gather_t.
 *
 * A slot has `runs` runs, `spacing` apart. Each is `length` inputs from each of `lines` lines, and
 * makes `steps` steps. Slots start `stride` apart in a line. `straddles` says that a run can be
 * partly padding. With `widens_together`, all the slots of a full tile that is away from the edges
 * are widened in one pass. */
.macro mcu_conv_gather symbol, slots, steps, lines, length, paired, runs, spacing, stride, \
        line_length, padded_y, padded_x, straddles, widens_together
    to      .req r0
    from    .req r1
    base    .req r2
    word0   .req r3
    word1   .req r4
    line    .req r5
    padding .req r6
    word2   .req r7
    word3   .req lr
    spare   .req r12
    /* A slot at a time. */
    input   .req r7
    count   .req r8
    lines   .req r9
    edge    .req r10
    origin  .req r11
    end     .req lr

    .set .Lstep_bytes, 4 * \slots
    .set .Llines, \lines
    .set .Llength, \length
    .set .Lpaired, \paired
    .set .Lstride, \stride
    .set .Lline_length, \line_length
    .set .Lpadded_y, \padded_y

    mcu_function \symbol
    .if \runs > 1
        mcu_save r0, r1, r2, r3, r4, lr
        mcu_constant r4, \runs
1:
        bl      2f
        ldm     sp, {r0-r3}
        mcu_add r0, r0, (\steps * .Lstep_bytes), spare
        mcu_add r2, r2, \spacing, spare
        str     r0, [sp]
        str     r2, [sp, #8]
        subs    r4, r4, #1
        bne     1b
        mcu_release 16
        pop     {r4, pc}
        mcu_end_frame
2:
        mcu_begin_frame
    .endif

    .if \widens_together
        cmp     r3, #\slots
        bne     3f
        .if \padded_x
            mcu_unless_inside base, ((\slots - 1) * \stride + \length), 3f
        .endif
        mcu_save r4, r5, r6, r7, lr
        ldm     r1, {line, padding, input}
        add     base, base, input
        mcu_gather_lines \slots, mcu_locate_in_line, 0
        pop     {r4-r7, pc}
        mcu_end_frame
3:
        mcu_begin_frame
    .endif

    mcu_save r4, r5, r6, r7, r8, r9, r10, r11, lr
    mov     origin, r2
    mov     count, r3
    ldm     r1, {line, padding, input, edge}
    mov     lines, line
4:
    .if \padded_x
        mcu_unless_inside origin, \length, 6f
    .endif
    add     base, input, origin
    mcu_gather_lines 1, mcu_locate_in_line, 2
5:
    mov     line, lines
    mcu_add to, to, (4 - \steps * .Lstep_bytes), spare
    mcu_add origin, origin, \stride, spare
    subs    count, count, #1
    bne     4b
    pop     {r4-r11, pc}

    .if \padded_x
6:
        .if \straddles
            mcu_gather_edge 7f
            b       5b
        .endif
7:
        ldr     word0, [padding]
        sxtb16  word0, word0
        mcu_add end, to, (\steps * .Lstep_bytes), spare
        mcu_repeat \steps, 6, mcu_gather_padding_step, mcu_gather_padding_compare
        b       5b
    .endif
    mcu_end_function \symbol, to, from, base, word0, word1, word2, word3, line, padding, spare, \
        input, count, lines, edge, origin, end
.endm

#endif
