/* The inner loop of sum.h. */
#ifndef MCU_DSP_SUM_INC
#define MCU_DSP_SUM_INC

#include "elements.inc"

.macro mcu_sum_bytes extend_and_add
    \extend_and_add sum0, sum0, word
    \extend_and_add sum1, sum1, word, ror #8
    \extend_and_add sum2, sum2, word, ror #16
    \extend_and_add sum3, sum3, word, ror #24
.endm

.macro mcu_sum_pixel
    .if .Lelement_bytes == 2
        ldr     spare, [input, #4]
    .endif
    .if .Lpixel_bytes < 256
        ldr     word, [input], #.Lpixel_bytes
    .else
        ldr     word, [input]
        add     input, input, step
    .endif
    .if .Lelement_bytes == 2
        sxtah   sum0, sum0, word
        sxtah   sum1, sum1, word, ror #16
        sxtah   sum2, sum2, spare
        sxtah   sum3, sum3, spare, ror #16
    .elseif .Lelement_signed
        mcu_sum_bytes sxtab
    .else
        mcu_sum_bytes uxtab
    .endif
.endm

.macro mcu_sum_compare
    cmp     input, end
.endm

/* Defines an mcu_sum_channels_t. */
.macro mcu_sum_channels symbol, pixels, pixel_bytes, element_bytes, is_signed, low, high
    input   .req r0
    sums    .req r1
    word    .req r2
    spare   .req r3
    sum0    .req r4
    sum1    .req r5
    sum2    .req r6
    sum3    .req r7
    end     .req r12
    step    .req lr
    .set .Lpixel_bytes, \pixel_bytes
    mcu_element_format \element_bytes, \is_signed, \low, \high

    mcu_function \symbol
    mcu_save r4, r5, r6, r7, lr
    mcu_add end, input, (\pixels * \pixel_bytes), spare
    mcu_set_word step, \pixel_bytes
    .irp total, sum0, sum1, sum2, sum3
        movs    \total, #0
    .endr
    mcu_repeat \pixels, 5, mcu_sum_pixel, mcu_sum_compare
    stm     sums, {sum0, sum1, sum2, sum3}
    pop     {r4-r7, pc}
    mcu_end_function \symbol, input, sums, word, spare, sum0, sum1, sum2, sum3, end, step
.endm

#endif
