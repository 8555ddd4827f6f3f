/* Rounds and clamps a 64-bit fixed-point value to a quantised output. */
#ifndef MCU_NARROW_H
#define MCU_NARROW_H

#include "element.h"

/* Halves round away from zero. There must be at least one fractional bit. */
MCU_INLINE int32_t mcu_narrow(int64_t steps, int32_t fraction_bits, int32_t zero_point,
                              mcu_range_t range)
{
    const int64_t half = INT64_C(1) << (fraction_bits - 1);
    const int64_t result = ((steps + half - (steps < 0)) >> fraction_bits) + zero_point;
    return result < range.low ? range.low : result > range.high ? range.high : (int32_t)result;
}

#endif
