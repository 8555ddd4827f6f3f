/* The loop over two operands that broadcast. The output may replace one that is not repeated. */
#ifndef MCU_BINARY_PAIR_H
#define MCU_BINARY_PAIR_H

#include "../walk.h"

/* The index of one element in each array, and the state of the loop. */
typedef struct {
    int32_t left, right, output;
    int32_t left_stride, right_stride;
    int32_t next_run, run_end;
} mcu_pair_t;

/* Before the first element. */
MCU_INLINE mcu_pair_t mcu_pairs(void)
{
    const mcu_pair_t at = {0, 0, -1, 0, 0, 0, 0};
    return at;
}

MCU_INLINE bool mcu_next_pair(mcu_pair_t *at, const mcu_walk_t *walk)
{
    if (++at->output != at->run_end) {
        at->left += at->left_stride;
        at->right += at->right_stride;
        return true;
    }
    if (at->next_run == walk->runs) {
        return false;
    }
    MCU_ASSERT(walk->length > 0);
    const mcu_run_t left = mcu_walk_run(walk, 0, at->next_run);
    const mcu_run_t right = mcu_walk_run(walk, 1, at->next_run);
    at->left = left.start;
    at->right = right.start;
    at->left_stride = left.stride;
    at->right_stride = right.stride;
    at->next_run++;
    at->run_end += walk->length;
    return true;
}

/* Integers of any width. Where the type is narrower, compilers drop the upper half. */
MCU_INLINE int64_t mcu_load_integer(const void *array, int32_t index, mcu_dtype_t type)
{
    return type == MCU_DTYPE_INT64 ? ((const int64_t *)array)[index] : mcu_load(array, index, type);
}

MCU_INLINE void mcu_store_integer(void *array, int32_t index, mcu_dtype_t type, int64_t value)
{
    if (type == MCU_DTYPE_INT64) {
        ((int64_t *)array)[index] = value;
    } else {
        mcu_store(array, index, type, (int32_t)value);
    }
}

#endif
