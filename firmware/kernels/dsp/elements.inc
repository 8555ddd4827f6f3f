/* Loads, clamps and stores elements of a type that is known at assembly time. */
#ifndef MCU_DSP_ELEMENTS_INC
#define MCU_DSP_ELEMENTS_INC

#include "function.inc"
#include "requantize.inc"

/* Describes the elements of the function being written, and the range of its results. */
.macro mcu_element_format bytes, signed, low, high
    .set .Lelement_bytes, \bytes
    .set .Lelement_signed, \signed
    .set .Lelement_low, \low
    .set .Lelement_high, \high
    .set .Ltype_low, -(\signed << (8 * \bytes - 1))
    .set .Ltype_high, .Ltype_low + (1 << (8 * \bytes)) - 1
.endm

.macro mcu_set_word to, value
    movw    \to, #((\value) & 0xffff)
    .if ((\value) >> 16) & 0xffff
        movt    \to, #(((\value) >> 16) & 0xffff)
    .endif
.endm

.macro mcu_advance pointer, bytes, spare
    .if \bytes
        mcu_add \pointer, \pointer, \bytes, \spare
    .endif
.endm

/* `stride` counts elements. */
.macro mcu_load_element value, pointer, stride
    .if .Lelement_bytes == 2
        ldrsh   \value, [\pointer], #(2 * \stride)
    .elseif .Lelement_signed
        ldrsb   \value, [\pointer], #\stride
    .else
        ldrb    \value, [\pointer], #\stride
    .endif
.endm

/* Fills a word with copies of the unsigned element in it. */
.macro mcu_spread word, bytes
    .if \bytes == 1
        orr     \word, \word, \word, lsl #8
    .endif
    .if \bytes <= 2
        orr     \word, \word, \word, lsl #16
    .endif
.endm

.macro mcu_limit_element value, beyond, bound, spare
    .if \bound > -256 && \bound < 256
        mcu_limit \value, \beyond, \bound
    .else
        mcu_set_word \spare, \bound
        cmp     \value, \spare
        it      \beyond
        mov\beyond \value, \spare
    .endif
.endm

.macro mcu_saturate_element instruction, value, right_shift
    .if \right_shift
        \instruction \value, #(8 * .Lelement_bytes), \value, asr #\right_shift
    .else
        \instruction \value, #(8 * .Lelement_bytes), \value
    .endif
.endm

/* Shifts, clamps, stores and moves on. */
.macro mcu_store_element value, pointer, spare, right_shift=0
    .if .Lelement_signed
        mcu_saturate_element ssat, \value, \right_shift
    .else
        mcu_saturate_element usat, \value, \right_shift
    .endif
    .if .Lelement_low > .Ltype_low
        mcu_limit_element \value, lt, .Lelement_low, \spare
    .endif
    .if .Lelement_high < .Ltype_high
        mcu_limit_element \value, gt, .Lelement_high, \spare
    .endif
    .if .Lelement_bytes == 2
        strh    \value, [\pointer], #2
    .else
        strb    \value, [\pointer], #1
    .endif
.endm

#endif
