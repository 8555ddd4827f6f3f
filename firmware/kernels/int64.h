/* Integers of any width as int64_t. Where the type is narrower, compilers drop the upper half. */
#ifndef MCU_INT64_H
#define MCU_INT64_H

#include "element.h"

MCU_INLINE int64_t mcu_load_int64(const void *array, int32_t index, mcu_dtype_t type)
{
    if (type == MCU_DTYPE_UINT32) {
        return ((const uint32_t *)array)[index];
    }
    return type == MCU_DTYPE_INT64 ? ((const int64_t *)array)[index] : mcu_load(array, index, type);
}

MCU_INLINE void mcu_store_int64(void *array, int32_t index, mcu_dtype_t type, int64_t value)
{
    if (type == MCU_DTYPE_INT64) {
        ((int64_t *)array)[index] = value;
    } else if (type == MCU_DTYPE_UINT32) {
        ((uint32_t *)array)[index] = (uint32_t)value;
    } else {
        mcu_store(array, index, type, (int32_t)value);
    }
}

/* Ignoring the upper halves of narrow types lets the compiler drop them. */
MCU_INLINE bool mcu_integer_exceeds(int64_t a, int64_t b, mcu_dtype_t type)
{
    return type == MCU_DTYPE_INT64 ? a > b : (int32_t)a > (int32_t)b;
}

#endif
