/* The loops of copy.h. */
#ifndef MCU_DSP_COPY_INC
#define MCU_DSP_COPY_INC

#include "elements.inc"

/* `size` is the suffix of the load and the store. A fill has its value in `word` already. */
.macro mcu_copy_unit bytes, size
    .if .Lfill_bytes == 0
        ldr\size word, [input], #\bytes
    .endif
    str\size word, [output], #\bytes
.endm

.macro mcu_copy_two_words
    .if .Lfill_bytes
        mcu_copy_unit 4
        mcu_copy_unit 4
    .else
        ldr     spare, [input, #4]
        ldr     word, [input], #8
        str     spare, [output, #4]
        str     word, [output], #8
    .endif
.endm

.macro mcu_copy_compare
    cmp     output, end
.endm

.macro mcu_copy_run
    .if .Lfill_bytes == 1
        ldrb    word, [input]
    .elseif .Lfill_bytes == 2
        ldrh    word, [input]
    .elseif .Lfill_bytes == 4
        ldr     word, [input]
    .endif
    .if .Lfill_bytes
        mcu_spread word, .Lfill_bytes
    .endif
    .if .Lrun_bytes / 8 > 3
        mcu_add end, output, (.Lrun_bytes / 8 * 8), spare
    .endif
    mcu_repeat (.Lrun_bytes / 8), 3, mcu_copy_two_words, mcu_copy_compare
    .if .Lrun_bytes & 4
        mcu_copy_unit 4
    .endif
    .if .Lrun_bytes & 2
        mcu_copy_unit 2, h
    .endif
    .if .Lrun_bytes & 1
        mcu_copy_unit 1, b
    .endif
.endm

/* One loop, counted in `counter`, round the loops that follow it. */
.macro mcu_copy_nest counter, second, third, fourth, count=0, input_gap, output_gap, inner:vararg
    .if \count
        mcu_set_word \counter, \count
.Lcopy_again\@:
        mcu_copy_nest \second, \third, \fourth, none, \inner
        mcu_advance input, \input_gap, spare
        mcu_advance output, \output_gap, spare
        subs    \counter, \counter, #1
        bne     .Lcopy_again\@
    .else
        mcu_copy_run
    .endif
.endm

/* Defines an mcu_copy_loops_t that writes runs of `run_bytes`. A run is read from consecutive
 * bytes, or else repeats one element of `fill_bytes` and leaves the input where it was.
 *
 * Up to four loops follow, outermost first. Each is a count, and the bytes by which to move the
 * input and the output after each pass. */
.macro mcu_copy_loops symbol, run_bytes, fill_bytes, count0=0, input_gap0=0, output_gap0=0, \
        count1=0, input_gap1=0, output_gap1=0, count2=0, input_gap2=0, output_gap2=0, count3=0, \
        input_gap3=0, output_gap3=0
    input       .req r0
    output      .req r1
    word        .req r2
    spare       .req r3
    end         .req r12
    .set .Lrun_bytes, \run_bytes
    .set .Lfill_bytes, \fill_bytes

    mcu_function \symbol
    mcu_save r4, r5, r6, r7, lr
    mcu_copy_nest r4, r5, r6, r7, \count0, \input_gap0, \output_gap0, \count1, \input_gap1, \
        \output_gap1, \count2, \input_gap2, \output_gap2, \count3, \input_gap3, \output_gap3
    pop     {r4-r7, pc}
    mcu_end_function \symbol, input, output, word, spare, end
.endm

#endif
