/* The rounding rules of quantised models. Results equal TFLite Micro's reference kernels. */
#ifndef MCU_FIXEDPOINT_H
#define MCU_FIXEDPOINT_H

#include "element.h"

/* Where the reference overflows it wraps in practice. Unsigned arithmetic makes that defined. */
MCU_INLINE int32_t mcu_wrapping_add(int32_t a, int32_t b)
{
    return (int32_t)((uint32_t)a + (uint32_t)b);
}

/* a * b / 2^31, with halves rounded up. They must not both be INT32_MIN. */
MCU_INLINE int32_t mcu_high_multiply(int32_t a, int32_t b)
{
#if defined(__ARM_ARCH_ISA_THUMB) && __ARM_ARCH_ISA_THUMB == 1
    /* These cores have no long multiply. With signed halves, the middle terms fit in one word. */
    const int32_t a_low = (int16_t)a, a_high = (a >> 16) - (a_low >> 31);
    const int32_t b_low = (int16_t)b, b_high = (b >> 16) - (b_low >> 31);
    const int32_t middle = (a_low * b_low >> 16) + a_low * b_high + a_high * b_low;
    return (int32_t)(2 * (uint32_t)(a_high * b_high) + (uint32_t)(((middle >> 14) + 1) >> 1));
#else
    return (int32_t)(((int64_t)a * b + (INT32_C(1) << 30)) >> 31);
#endif
}

/* value / 2^shift, with halves rounded away from zero. */
MCU_INLINE int32_t mcu_rounding_shift(int32_t value, int32_t shift)
{
    MCU_ASSERT(shift >= 0 && shift < 32);
    const uint32_t mask = (UINT32_C(1) << shift) - 1;
    const uint32_t threshold = (mask >> 1) + (value < 0);
    return (value >> shift) + (((uint32_t)value & mask) > threshold);
}

/* value * 2^shift, held within int32_t. */
MCU_INLINE int32_t mcu_saturating_shift(int32_t value, int32_t shift)
{
    if (value > INT32_MAX >> shift) {
        return INT32_MAX;
    }
    return value < INT32_MIN >> shift ? INT32_MIN : (int32_t)((uint32_t)value << shift);
}

/* value * multiplier * 2^(shift - 31), rounded twice as the reference does. */
MCU_INLINE int32_t mcu_rescale(int32_t value, mcu_scale_t scale)
{
    const int32_t widened = (int32_t)((uint32_t)value << mcu_max(scale.shift, 0));
    return mcu_rounding_shift(mcu_high_multiply(widened, scale.multiplier),
                              mcu_max(-scale.shift, 0));
}

/* The same for 64-bit sums: the multiplier is cut to 15 bits, and halves round up, once. */
MCU_INLINE int32_t mcu_rescale_wide(int64_t value, mcu_scale_t scale)
{
    MCU_ASSERT(scale.multiplier >= 0 && scale.shift >= -31 && scale.shift < 15);
    const uint32_t multiplier = (uint32_t)mcu_min(((scale.multiplier >> 15) + 1) >> 1, INT16_MAX);
    const int32_t places = 15 - scale.shift;
    const uint64_t product = (uint64_t)value * multiplier + (UINT64_C(1) << (places - 1));
    return (int32_t)((int64_t)product >> places);
}

MCU_INLINE mcu_scale_t mcu_channel_scale(const mcu_requantization_t *to, int32_t channel)
{
    const int32_t entry = to->per_channel ? channel : 0;
    const mcu_scale_t scale = {to->multipliers[entry], to->shifts[entry]};
    return scale;
}

MCU_INLINE int32_t mcu_requantize(int32_t sum, const mcu_requantization_t *to, int32_t channel)
{
    const int32_t scaled = mcu_rescale(sum, mcu_channel_scale(to, channel));
    return mcu_clamp(mcu_wrapping_add(scaled, to->zero_point), to->range);
}

MCU_INLINE int32_t mcu_requantize_wide(int64_t sum, const mcu_requantization_t *to, int32_t channel)
{
    const int32_t scaled = mcu_rescale_wide(sum, mcu_channel_scale(to, channel));
    return mcu_clamp(mcu_wrapping_add(scaled, to->zero_point), to->range);
}

#endif
