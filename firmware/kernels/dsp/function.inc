/* Helpers for assembler kernels. Symbols that start with .L exist only at assembly time. */
#ifndef MCU_DSP_FUNCTION_INC
#define MCU_DSP_FUNCTION_INC

#include "require.h"
#include "../function.inc"

.macro mcu_constant to, value
    movw    \to, #((\value) & 0xffff)
    .if ((\value) >> 16) & 0xffff
        movt    \to, #(((\value) >> 16) & 0xffff)
    .endif
.endm

/* to = from + amount. An amount that no instruction holds goes through `spare`. */
.macro mcu_add to, from, amount, spare
    .if (\amount) >= 4096 || (\amount) <= -4096
        movw    \spare, #((\amount) & 0xffff)
        movt    \spare, #(((\amount) >> 16) & 0xffff)
        add     \to, \from, \spare
    .elseif (\amount) < 0
        subw    \to, \from, #(-(\amount))
    .else
        addw    \to, \from, #(\amount)
    .endif
.endm

/* Runs the macro `body` `count` times, from at most `limit` copies of it. The macro `compare` sets
 * Z after the last. Where the copies do not divide the count, the first pass starts part-way in. */
.macro mcu_repeat count, limit, body, compare
    .if (\count) > 0
        .set .Lpasses, ((\count) + (\limit) - 1) / (\limit)
        .set .Lcopies, ((\count) + .Lpasses - 1) / .Lpasses
        .set .Lskipped, .Lpasses * .Lcopies - (\count)
        .if .Lskipped
            b       .Lenter\@
        .endif
.Lagain\@:
        .rept .Lskipped
            \body
        .endr
.Lenter\@:
        .rept .Lcopies - .Lskipped
            \body
        .endr
        .if .Lpasses > 1
            \compare
            bne     .Lagain\@
        .endif
    .endif
.endm

#endif
