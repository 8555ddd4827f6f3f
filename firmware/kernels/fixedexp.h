/* The reference's fixed-point reciprocal and logarithm, to the last bit. */
#ifndef MCU_FIXEDEXP_H
#define MCU_FIXEDEXP_H

#include "bits.h"
#include "fixedpoint.h"

/* How far a positive value can be shifted left and stay positive. */
MCU_INLINE int32_t mcu_headroom(int32_t value)
{
    MCU_ASSERT(value > 0);
    return 31 - mcu_bit_length((uint32_t)value);
}

/* 1 / m for m in [1, 2), both with 31 fractional bits: three Newton steps on m / 2. */
MCU_INLINE int32_t mcu_reciprocal(uint32_t mantissa)
{
    const int32_t one = INT32_C(1) << 29;
    const int32_t half = (int32_t)(mantissa >> 1);
    int32_t estimate = 1515870810 + mcu_high_multiply(half, -1010580540); /* (48 - 32 h) / 17 */

    for (int step = 0; step < 3; step++) {
        const int32_t error = one - mcu_high_multiply(half, estimate);
        estimate += mcu_saturating_shift(mcu_high_multiply(estimate, error), 2);
    }
    return mcu_saturating_shift(estimate, 1);
}

/* log(x) with 26 fractional bits, for x >= 1 with `integer_bits` integer bits. x is a power of
 * sqrt(2) times a number r near 1 / k, with k = 2^(1/4), and a rational function gives log(r). */
MCU_HELPER int32_t mcu_fixed_log(int32_t value, int32_t integer_bits)
{
    const int32_t root_half = 1518500250, centre = 1805811301, log_two = 1488522236;
    const int32_t room = mcu_headroom(value);
    const int32_t more_room = mcu_headroom(mcu_high_multiply(value, root_half));
    const int32_t r = mcu_min(mcu_saturating_shift(mcu_high_multiply(value << room, root_half), 1),
                              mcu_saturating_shift(value, more_room));
    const int32_t quarters = 4 * integer_bits - mcu_min(4 * room + 3, 4 * more_room + 1);

    const int32_t mean = (int32_t)(((uint32_t)r + (uint32_t)centre + 1) >> 1);
    const int32_t gap = 2 * (r - centre), square = mcu_high_multiply(gap, gap);
    /* The coefficients are 11 k / 240, then 2 / k - k and k / 20, then k / 4. */
    const int32_t cubic = mcu_high_multiply(mcu_high_multiply(gap, square), 117049297);
    const int32_t quadratic = 1057819769 + gap + mcu_high_multiply(square, 127690142);
    const int32_t above_one =
        mcu_high_multiply(mean, quadratic) + mcu_high_multiply(gap, 638450708);

    const int32_t numerator = mcu_rounding_shift(mcu_high_multiply(gap, r) + cubic, 6);
    const int32_t fraction =
        mcu_high_multiply(numerator, mcu_reciprocal((uint32_t)above_one + (UINT32_C(1) << 31)));
    return 2 * (mcu_high_multiply(quarters * (INT32_C(1) << 23), log_two) + fraction);
}

#endif
