/* Sums or maxima of one element, or of four adjacent ones, which share the cost of the loop. */
#ifndef MCU_LANES_H
#define MCU_LANES_H

#include "fixedpoint.h"

#define MCU_LANES 4

MCU_INLINE int32_t mcu_lane_bytes(mcu_dtype_t type)
{
    MCU_ASSERT(type == MCU_DTYPE_INT8 || type == MCU_DTYPE_UINT8 || type == MCU_DTYPE_INT16);
    return type == MCU_DTYPE_INT16 ? 2 : 1;
}

MCU_INLINE int32_t mcu_fold(int32_t result, int32_t value, bool is_max)
{
    return is_max ? mcu_max(result, value) : mcu_wrapping_add(result, value);
}

/* Takes in `count` elements for each lane, from index `start` on and `stride` apart. */
MCU_INLINE void mcu_fold_lanes(int32_t *results, int32_t lanes, const void *input, int32_t start,
                               int32_t stride, int32_t count, mcu_dtype_t type, bool is_max)
{
    for (; count > 0; count--, start += stride) {
        const void *at = (const uint8_t *)input + start * mcu_lane_bytes(type);
        results[0] = mcu_fold(results[0], mcu_load(at, 0, type), is_max);
        if (lanes == MCU_LANES) {
            results[1] = mcu_fold(results[1], mcu_load(at, 1, type), is_max);
            results[2] = mcu_fold(results[2], mcu_load(at, 2, type), is_max);
            results[3] = mcu_fold(results[3], mcu_load(at, 3, type), is_max);
        }
    }
}

#endif
