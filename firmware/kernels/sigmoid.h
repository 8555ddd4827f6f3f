/* The logistic function and tanh of an int16. Results have 15 fractional bits. */
#ifndef MCU_SIGMOID_H
#define MCU_SIGMOID_H

#include "element.h"

MCU_INLINE int32_t mcu_sigmoid_argument(const mcu_sigmoid_t *sigmoid, int32_t value)
{
    const uint32_t half = (UINT32_C(1) << sigmoid->shift) >> 1;
    return (int32_t)((uint32_t)value * (uint32_t)sigmoid->multiplier + half) >> sigmoid->shift;
}

/* The table at |argument|, both with `bits` more fractional bits, and `beyond` past its end. */
MCU_INLINE int32_t mcu_sigmoid_upper_half(const mcu_sigmoid_t *sigmoid, int32_t argument,
                                          int32_t bits, int32_t beyond)
{
    const uint32_t magnitude = argument < 0 ? 0 - (uint32_t)argument : (uint32_t)argument;
    if (magnitude >> bits >= 255) {
        return beyond << bits;
    }
    const uint16_t *entry = &sigmoid->table[magnitude >> bits];
    const int32_t within = (int32_t)magnitude & ((INT32_C(1) << bits) - 1);
    return ((int32_t)entry[0] << bits) + within * (entry[1] - entry[0]);
}

MCU_INLINE int32_t mcu_logistic_int16(const mcu_sigmoid_t *sigmoid, int32_t value)
{
    const int32_t argument = mcu_sigmoid_argument(sigmoid, value);
    const int32_t upper = (mcu_sigmoid_upper_half(sigmoid, argument, 9, 0xfffe) + 512) >> 10;
    return argument < 0 ? 32768 - upper : upper;
}

/* tanh(x) = 2 * logistic(2 * x) - 1. */
MCU_INLINE int32_t mcu_tanh_int16(const mcu_sigmoid_t *sigmoid, int32_t value)
{
    const int32_t argument = mcu_sigmoid_argument(sigmoid, value);
    const int32_t upper = (mcu_sigmoid_upper_half(sigmoid, argument, 8, 0xffff) + 128) >> 8;
    return argument < 0 ? 32768 - upper : upper - 32768;
}

#endif
