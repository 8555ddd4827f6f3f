/* Goes through values from the largest down, with no memory. Ties keep their order. */
#ifndef MCU_RANKING_H
#define MCU_RANKING_H

#include "../elementary.h"
#include "../int64.h"

/* An integer that is in the same order as the element. NaN is least. */
MCU_INLINE int64_t mcu_rank_of(const void *array, int32_t index, mcu_dtype_t type)
{
    if (type != MCU_DTYPE_FLOAT32) {
        return mcu_load_int64(array, index, type);
    }
    const uint32_t bits = mcu_bits_of_float(((const float *)array)[index]);
    const int32_t size = (int32_t)(bits & 0x7FFFFFFF);

    return size > 0x7F800000 ? INT32_MIN : bits >> 31 != 0 ? -size : size;
}

/* Of `count` elements from `first`, `stride` apart, the number of the one that comes after number
 * `previous`. -1 stands for what is before the first, and for what is after the last. */
MCU_INLINE int32_t mcu_next_best(const void *array, int32_t first, int32_t stride, int32_t count,
                                 int32_t previous, mcu_dtype_t type)
{
    const int64_t bound = previous < 0 ? 0 : mcu_rank_of(array, first + previous * stride, type);
    int64_t best_rank = 0;
    int32_t best = -1;

    for (int32_t i = 0; i < count; i++) {
        const int64_t rank = mcu_rank_of(array, first + i * stride, type);

        if ((best < 0 || mcu_integer_exceeds(rank, best_rank, type)) &&
            (previous < 0 || mcu_integer_exceeds(bound, rank, type) ||
             (rank == bound && i > previous))) {
            best = i;
            best_rank = rank;
        }
    }
    return best;
}

#endif
