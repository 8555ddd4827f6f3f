/* The inner loop of maximum.h, which compares a word of channels at a time. */
#ifndef MCU_DSP_MAXIMUM_INC
#define MCU_DSP_MAXIMUM_INC

#include "elements.inc"

/* Sets the flag of each element of `a` that is at least that of `b`, for SEL. */
.macro mcu_compare_elements a, b
    .if .Lelement_bytes == 2
        ssub16  spare, \a, \b
    .elseif .Lelement_signed
        ssub8   spare, \a, \b
    .else
        usub8   spare, \a, \b
    .endif
.endm

.macro mcu_keep_larger other
    mcu_compare_elements largest, \other
    sel     largest, largest, \other
.endm

.macro mcu_max_word
    .if .Lis_first == 0
        ldr     held, [output]
    .endif
    .set .Ltap, 1
    .if .Ltaps > 1
        ldr     word, [input, #.Ltap_bytes]
    .endif
    ldr     largest, [input], #4
    .rept .Ltaps - 1
        .if .Ltap > 1
            ldr     word, [input, #(.Ltap * .Ltap_bytes - 4)]
        .endif
        mcu_keep_larger word
        .set .Ltap, .Ltap + 1
    .endr
    .if .Lis_first == 0
        mcu_keep_larger held
    .elseif .Lelement_low > .Ltype_low
        mcu_keep_larger lows
    .endif
    .if .Lelement_high < .Ltype_high
        mcu_compare_elements largest, highs
        sel     largest, highs, largest
    .endif
    str     largest, [output], #4
.endm

.macro mcu_max_compare
    cmp     output, end
.endm

.macro mcu_max_pixels first_pass, bytes, input_step, output_step
    .set .Lis_first, \first_pass
1:
    .if \bytes / 4 > 2
        mcu_add end, output, (\bytes / 4 * 4), spare
    .endif
    mcu_repeat (\bytes / 4), 2, mcu_max_word, mcu_max_compare
    .if \bytes % 4
        /* The last word overlaps the one before. Taking a value in twice changes no maximum. */
        sub     input, input, #(4 - \bytes % 4)
        sub     output, output, #(4 - \bytes % 4)
        mcu_max_word
    .endif
    mcu_advance input, (\input_step - \bytes), spare
    mcu_advance output, (\output_step - \bytes), spare
    subs    pixels, pixels, #1
    bne     1b
    pop     {r4-r8, pc}
.endm

.macro mcu_set_elements to, value
    .set .Lelement_mask, (1 << (8 * .Lelement_bytes)) - 1
    mcu_set_word \to, (((\value) & .Lelement_mask) * (0xffffffff / .Lelement_mask))
.endm

/* Defines an mcu_max_accumulate_t for pixels of at least four `bytes`. The steps are from
 * pixel to pixel. */
.macro mcu_max_accumulate symbol, bytes, taps, tap_bytes, input_step, output_step, element_bytes, \
        is_signed, low, high
    input       .req r0
    output      .req r1
    pixels      .req r2
    is_first    .req r3
    largest     .req r3
    word        .req r4
    held        .req r5
    end         .req r6
    lows        .req r7
    highs       .req r8
    spare       .req lr
    .set .Ltaps, \taps
    .set .Ltap_bytes, \tap_bytes
    mcu_element_format \element_bytes, \is_signed, \low, \high

    mcu_function \symbol
    mcu_save r4, r5, r6, r7, r8, lr
    .if .Lelement_high < .Ltype_high
        mcu_set_elements highs, .Lelement_high
    .endif
    cmp     is_first, #0
    beq     2f
    .if .Lelement_low > .Ltype_low
        mcu_set_elements lows, .Lelement_low
    .endif
    mcu_max_pixels 1, \bytes, \input_step, \output_step
2:
    mcu_max_pixels 0, \bytes, \input_step, \output_step
    mcu_end_function \symbol, input, output, pixels, is_first, largest, word, held, end, lows, \
        highs, spare
.endm

#endif
