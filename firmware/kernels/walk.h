/* Strided loop nests. A kernel loops over `runs`, and within each over `length` elements. */
#ifndef MCU_WALK_H
#define MCU_WALK_H

#include "element.h"

/* Where one run lies in one of the arrays: element i is at start + i * stride. */
typedef struct {
    int32_t start;
    int32_t stride;
} mcu_run_t;

MCU_HELPER int32_t mcu_later_run_start(const mcu_walk_t *walk, int32_t array, int32_t run)
{
    const int32_t *extents = walk->table;
    const int32_t *strides = walk->table + (1 + array) * walk->rank;
    int32_t start = 0;

    for (int32_t axis = walk->rank - 2; axis > 0; axis--) {
        start += run % extents[axis] * strides[axis];
        run /= extents[axis];
    }
    return start + run * strides[0];
}

/* Most walks have only the first run, which needs no working out. */
MCU_INLINE int32_t mcu_run_start(const mcu_walk_t *walk, int32_t array, int32_t run)
{
    return run == 0 ? 0 : mcu_later_run_start(walk, array, run);
}

MCU_INLINE int32_t mcu_run_stride(const mcu_walk_t *walk, int32_t array)
{
    return walk->table[(2 + array) * walk->rank - 1];
}

MCU_INLINE mcu_run_t mcu_walk_run(const mcu_walk_t *walk, int32_t array, int32_t run)
{
    const mcu_run_t found = {mcu_run_start(walk, array, run), mcu_run_stride(walk, array)};
    return found;
}

MCU_INLINE int32_t mcu_at(mcu_run_t run, int32_t index)
{
    return run.start + index * run.stride;
}

#endif
