/* Elements of a type that is a constant argument: each switch folds to one load or store. */
#ifndef MCU_ELEMENT_H
#define MCU_ELEMENT_H

#include "../runtime/interpreter.h"

MCU_INLINE int32_t mcu_min(int32_t a, int32_t b)
{
    return a < b ? a : b;
}

MCU_INLINE int32_t mcu_max(int32_t a, int32_t b)
{
    return a > b ? a : b;
}

/* Types of up to 32 bits. */
MCU_INLINE int32_t mcu_load(const void *array, int32_t index, mcu_dtype_t type)
{
    switch (type) {
    case MCU_DTYPE_INT4:
        return ((((const uint8_t *)array)[index >> 1] >> (index & 1) * 4 & 0xF) ^ 8) - 8;
    case MCU_DTYPE_INT8:
        return ((const int8_t *)array)[index];
    case MCU_DTYPE_BOOL:
    case MCU_DTYPE_UINT8:
        return ((const uint8_t *)array)[index];
    case MCU_DTYPE_INT16:
        return ((const int16_t *)array)[index];
    default:
        MCU_ASSERT(type == MCU_DTYPE_INT32);
        return ((const int32_t *)array)[index];
    }
}

MCU_INLINE void mcu_store(void *array, int32_t index, mcu_dtype_t type, int32_t value)
{
    switch (type) {
    case MCU_DTYPE_INT8:
    case MCU_DTYPE_BOOL:
    case MCU_DTYPE_UINT8:
        ((uint8_t *)array)[index] = (uint8_t)value;
        break;
    case MCU_DTYPE_INT16:
        ((int16_t *)array)[index] = (int16_t)value;
        break;
    default:
        MCU_ASSERT(type == MCU_DTYPE_INT32);
        ((int32_t *)array)[index] = value;
    }
}

MCU_INLINE int32_t mcu_clamp(int32_t value, mcu_range_t range)
{
    return mcu_min(mcu_max(value, range.low), range.high);
}

/* Keeps a product from being fused with a sum, where that could change an integer result. With
 * -ffp-contract=fast, clang disregards the pragma that forbids it. */
MCU_INLINE float mcu_unfused(float product)
{
    const volatile float rounded = product;
    return rounded;
}

/* NaN fails both comparisons, and so passes through. */
MCU_INLINE float mcu_clamp_float(float value, mcu_float_range_t range)
{
    return value < range.low ? range.low : value > range.high ? range.high : value;
}

#endif
