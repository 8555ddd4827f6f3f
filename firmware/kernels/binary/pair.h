/* The loop over two operands that broadcast. The output may replace one that is not repeated. */
#ifndef MCU_BINARY_PAIR_H
#define MCU_BINARY_PAIR_H

#include "../int64.h"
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

#endif
