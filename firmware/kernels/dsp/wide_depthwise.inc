/* The inner loop of wide_depthwise.h. The list of taps takes the place of a tile. */
#ifndef MCU_DSP_WIDE_DEPTHWISE_INC
#define MCU_DSP_WIDE_DEPTHWISE_INC

#include "wide_output.inc"

/* word2 is how far the group's inputs are from the tap's address. For int16, word3 is 4 more. For
 * uint8, it is minus the input's zero point, and `spare` and `end` are minus the weights'. */
.macro mcu_wide_depthwise_tap
    ldr     word0, [tile], #4
    ldr     word1, [packed], #4
    cbz     word0, 2f
    ldr     x0, [word0, word2]
    .if .Lsums == .Llong_sums
        smlalbb sum0, sum1, x0, word1
        smlaltt sum2, sum3, x0, word1
    .elseif .Lelement_bytes == 2
        ldr     x1, [word0, word3]
        sxtb16  word0, word1
        sxtb16  word1, word1, ror #8
        smlabb  sum0, x0, word0, sum0
        smlatb  sum1, x0, word1, sum1
        smlabt  sum2, x1, word0, sum2
        smlatt  sum3, x1, word1, sum3
    .else
        uxtab16 x1, word3, x0, ror #8
        uxtab16 x0, word3, x0
        uxtab16 word0, spare, word1
        uxtab16 word1, end, word1, ror #8
        smlabb  sum0, x0, word0, sum0
        smlabb  sum1, x1, word1, sum1
        smlatt  sum2, x0, word0, sum2
        smlatt  sum3, x1, word1, sum3
    .endif
2:
.endm

/* Defines an mcu_wide_depthwise_pixel_t. A group is four channels, or two with long sums.
 *
 * For each group `packed` has: biases unless the sums are long, two words of zero points for
 * uint8, and a word of weights for each tap. */
.macro mcu_wide_depthwise_pixel symbol, taps, input_zero_point, sum_type, channels, \
        element_bytes, has_offset, zero_point, low, high
    mcu_wide_format \sum_type, \channels, \element_bytes, \has_offset, \zero_point, \low, \high

    mcu_wide_function \symbol, (4 * \taps)
    mov     word2, r3
    .if .Lelement_bytes == 1
        mcu_constant word3, ((-(\input_zero_point) & 0xffff) * 0x10001)
    .endif
1:
    .if .Lsums == .Llong_sums
        .irp index, 0, 1, 2, 3
            mov     sum\index, #0
        .endr
    .elseif .Lelement_bytes == 2
        ldm     packed!, {sum0, sum1, sum2, sum3}
        add     word3, word2, #4
    .else
        ldm     packed!, {sum0, sum1, sum2, sum3, spare, end}
    .endif
    mcu_repeat \taps, 9, mcu_wide_depthwise_tap, mcu_wide_compare
    .if .Lsums == .Llong_sums
        add     word2, word2, #4
    .else
        add     word2, word2, #(4 * .Lelement_bytes)
    .endif
    mcu_end_wide_function \symbol, 1, 4
.endm

#endif
