/* Strided loop nests. A kernel loops over `runs`, and within each over `length` elements. */
#ifndef MCU_WALK_H
#define MCU_WALK_H

#include "element.h"

/* Where one run lies in one of the arrays: element i is at start + i * stride. */
typedef struct {
    int32_t start;
    int32_t stride;
} mcu_run_t;

MCU_HELPER mcu_run_t mcu_walk_run(const mcu_walk_t *walk, int32_t array, int32_t run)
{
    const int32_t *extents = walk->table;
    const int32_t *strides = walk->table + (1 + array) * walk->rank;
    mcu_run_t found = {0, strides[walk->rank - 1]};

    for (int32_t axis = walk->rank - 2; axis >= 0; axis--) {
        found.start += run % extents[axis] * strides[axis];
        run /= extents[axis];
    }
    return found;
}

/* Where a run starts. Most walks have only the first, which needs no working out. */
MCU_INLINE int32_t mcu_run_start(const mcu_walk_t *walk, int32_t array, int32_t run)
{
    return run == 0 ? 0 : mcu_walk_run(walk, array, run).start;
}

MCU_INLINE int32_t mcu_run_stride(const mcu_walk_t *walk, int32_t array)
{
    return walk->table[(2 + array) * walk->rank - 1];
}

MCU_INLINE int32_t mcu_at(mcu_run_t run, int32_t index)
{
    return run.start + index * run.stride;
}

#endif
