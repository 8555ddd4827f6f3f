/* Visits the groups of elements that a reduction or normalisation combines. */
#ifndef MCU_GROUPS_H
#define MCU_GROUPS_H

#include "walk.h"

/* A place in a walk over one array:
 *
 *     for (mcu_cursor_t at = mcu_cursor(start); mcu_advance(&at, walk);) { array[at.index] }
 */
typedef struct {
    int32_t index;
    int32_t origin, next_run, left_in_run, stride;
} mcu_cursor_t;

MCU_INLINE mcu_cursor_t mcu_cursor(int32_t origin)
{
    const mcu_cursor_t before_first = {0, origin, 0, 0, 0};
    return before_first;
}

MCU_INLINE bool mcu_advance(mcu_cursor_t *at, const mcu_walk_t *walk)
{
    if (--at->left_in_run > 0) {
        at->index += at->stride;
        return true;
    }
    if (at->next_run == walk->runs || walk->length == 0) {
        return false;
    }
    const mcu_run_t run = mcu_walk_run(walk, 0, at->next_run++);
    at->index = at->origin + run.start;
    at->stride = run.stride;
    at->left_in_run = walk->length;
    return true;
}

MCU_INLINE int32_t mcu_group_size(const mcu_groups_t *groups)
{
    return groups->within.runs * groups->within.length;
}

#endif
