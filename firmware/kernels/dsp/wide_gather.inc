/* Copies one pixel's window to a lane of the tile, for wide_conv.h. Uint8 inputs lose their zero
 * point on the way, and int16 ones keep theirs. */
#ifndef MCU_DSP_WIDE_GATHER_INC
#define MCU_DSP_WIDE_GATHER_INC

#include "function.inc"
#include "scale.inc"

.macro mcu_wide_copy_four
    ldr     first, [from], #4
    .if .Lelement_bytes == 2
        ldr     second, [from], #4
    .else
        uxtab16 second, minus_zero, first, ror #8
        uxtab16 from_even, minus_zero, first
        pkhbt   first, from_even, second, lsl #16
        pkhtb   second, second, from_even, asr #16
    .endif
    str     first, [to], #4
    str     second, [to], #4
.endm

.macro mcu_wide_copy_rest count
    .if .Lelement_bytes == 2
        .if \count & 2
            ldr     first, [from], #4
            str     first, [to], #4
        .endif
        .if \count & 1
            ldrh    first, [from]
            strh    first, [to], #2
        .endif
    .else
        .rept \count
            ldrb    first, [from], #1
            add     first, first, minus_zero
            strh    first, [to], #2
        .endr
    .endif
.endm

.macro mcu_wide_pad_two
    str     first, [to], #4
.endm

.macro mcu_wide_gather_compare
    cmp     to, end
.endm

/* Gathers `runs` runs from each line. Unless they are `tested` against its ends, there is one,
 * which lies within it. */
.macro mcu_wide_gather_lines runs, length, tested, run_stride
    ldr     line, [lines], #4
1:
    .if \tested
        mov     column, origin
        mcu_constant left, \runs
    .endif
2:
    .if .Lpadded
        cmp     line, #0
        blt     3f
    .endif
    .if \tested
        mcu_constant first, .Lline_length
        cmp     column, first
        bhs     3f
        adds    from, line, column
    .else
        adds    from, line, origin
    .endif
    add     from, input, from, lsl #(.Lelement_bytes - 1)
    .if \length / 4 > 4
        mcu_add end, to, (\length / 4 * 8), end
    .endif
    mcu_repeat (\length / 4), 4, mcu_wide_copy_four, mcu_wide_gather_compare
    mcu_wide_copy_rest (\length & 3)
    .if .Lpadded || \tested
        b       4f
3:
        mcu_constant first, .Lpadding
        .if \length / 2 > 4
            mcu_add end, to, (\length / 2 * 4), end
        .endif
        mcu_repeat (\length / 2), 4, mcu_wide_pad_two, mcu_wide_gather_compare
        .if \length & 1
            strh    first, [to], #2
        .endif
4:
    .endif
    .if \tested
        mcu_add column, column, \run_stride, first
        subs    left, left, #1
        bne     2b
    .endif
    ldr     line, [lines], #4
    cmn     line, #2
    bne     1b
    pop     {r0, r4-r10, pc}
.endm

/* Defines an mcu_wide_gather_t. `width`, `taps` and `dilation` are along a line. */
.macro mcu_wide_gather symbol, element_bytes, zero_point, depth, width, taps, dilation, \
        padded_rows, padded_columns
    to          .req r0
    input       .req r1
    lines       .req r2
    origin      .req r3
    line        .req r4
    from        .req r5
    first       .req r6
    second      .req r7
    column      .req r8
    left        .req r9
    from_even   .req r10
    minus_zero  .req r12
    end         .req lr

    .set .Lelement_bytes, \element_bytes
    .set .Lpadded, \padded_rows
    .set .Lline_length, \width * \depth
    .set .Lpadding, (\element_bytes - 1) * (\zero_point & 0xffff) * 0x10001

    mcu_function \symbol
    mcu_save r0, r4, r5, r6, r7, r8, r9, r10, lr
    .if \element_bytes == 1
        mcu_constant minus_zero, ((-(\zero_point) & 0xffff) * 0x10001)
    .endif
    .if \dilation == 1 && \width >= \taps
        .if \padded_columns
            mcu_constant first, ((\width - \taps) * \depth)
            cmp     origin, first
            bhi     5f
        .endif
        mcu_wide_gather_lines 1, (\taps * \depth), 0
    .endif
5:
    .if \dilation > 1 || \padded_columns
        mcu_wide_gather_lines \taps, \depth, 1, (\dilation * \depth)
    .endif
    mcu_end_function \symbol, to, input, lines, origin, line, from, first, second, column, left, \
        from_even, minus_zero, end
.endm

/* Defines an mcu_wide_gather_t for int16 windows that the input already holds in one piece. */
.macro mcu_wide_locate symbol
    mcu_function \symbol
    ldr     r0, [r2]
    add     r0, r0, r3
    add     r0, r1, r0, lsl #1
    bx      lr
    mcu_end_function \symbol
.endm

#endif
