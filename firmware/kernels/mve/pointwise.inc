/* Dense layers and 1x1 convolutions, which multiply their inputs where they lie. */
#include "product.inc"

.macro mcu_mve_find_pixels pixels
    ldr     first, [sp, #.Linput_slot]
    .if \pixels == 2
        mcu_add second, first, .Lpixel_stride, r0
        mcu_add r0, second, .Lpixel_stride, r0
        str     r0, [sp, #.Linput_slot]
    .endif
.endm

/* Writes an mcu_mve_pointwise_row_t. The arguments from `steps` on are for mcu_mve_begin_product. */
.macro mcu_mve_pointwise_row symbol, width, pixel_stride, steps, group, output_channels, \
        nibbles, zero_point, low, high, unshifted, per_channel
    mcu_mve_begin_product \symbol, \steps, \group, \output_channels, \nibbles, \zero_point, \low, \
        \high, \unshifted, \per_channel
    .set .Lpixel_stride, \pixel_stride
    mcu_mve_multiply_row \width, mcu_mve_find_pixels
    mcu_mve_return_from_product
    mcu_mve_end_product \symbol
.endm
