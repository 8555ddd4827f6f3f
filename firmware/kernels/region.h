/* Kernels whose shapes and positions are data. They check all of it before they touch memory. */
#ifndef MCU_REGION_H
#define MCU_REGION_H

#include "move.h"

/* The number of elements in `shape`, or -1 if that is not from 0 to `room`. */
MCU_HELPER int32_t mcu_count_within(const int32_t *shape, int32_t rank, int32_t room)
{
    int64_t count = 1;

    for (int32_t axis = 0; axis < rank; axis++) {
        if (shape[axis] < 0) {
            return -1;
        }
        /* Saturating just above `room` prevents overflow, and a later zero still gives zero. */
        count = (count > room ? (int64_t)room + 1 : count) * shape[axis];
    }
    return count > room ? -1 : (int32_t)count;
}

MCU_INLINE bool mcu_is_inside(int64_t start, int32_t extent, int32_t size)
{
    return start >= 0 && extent >= 0 && start <= (int64_t)size - extent;
}

MCU_INLINE int64_t mcu_corner(const void *corner, int32_t axis, int64_t last, mcu_dtype_t type,
                              mcu_region_mode_t mode)
{
    const int64_t start =
        type == MCU_DTYPE_INT64 ? ((const int64_t *)corner)[axis] : mcu_load(corner, axis, type);
    return mode != MCU_REGION_MODE_CLAMP ? start : start < 0 ? 0 : start > last ? last : start;
}

MCU_INLINE mcu_status_t mcu_copy_region(const mcu_copy_region_t *p, mcu_context_t *context,
                                        mcu_dtype_t corner_type, int32_t element_bytes,
                                        mcu_region_mode_t mode)
{
    const uint8_t *input = mcu_input(context, p->input);
    const int32_t *from_shape = mcu_input(context, p->input_shape);
    const int32_t *from_corner = mcu_input(context, p->input_corner);
    const int32_t *extents = mcu_input(context, p->extents);
    uint8_t *output = mcu_output(context, p->output);
    const int32_t *to_shape = mcu_input(context, p->output_shape);
    const void *to_corner = mcu_input(context, p->output_corner);

    if (mcu_count_within(from_shape, p->rank, p->input_room) < 0) {
        return MCU_STATUS_BAD_SHAPE;
    }
    for (int32_t axis = 0; axis < p->rank; axis++) {
        if (mode == MCU_REGION_MODE_BROADCAST) {
            if (from_shape[axis] != 1 && from_shape[axis] != extents[axis]) {
                return MCU_STATUS_BAD_SHAPE;
            }
        } else if (!mcu_is_inside(from_corner[axis], extents[axis], from_shape[axis])) {
            return MCU_STATUS_BAD_INDEX;
        }
    }
    if (mcu_count_within(to_shape, p->rank, p->output_room) < 0) {
        return MCU_STATUS_BAD_SHAPE;
    }
    for (int32_t axis = 0; axis < p->rank; axis++) {
        const int64_t last = (int64_t)to_shape[axis] - extents[axis];
        if (!mcu_is_inside(mcu_corner(to_corner, axis, last, corner_type, mode), extents[axis],
                           to_shape[axis])) {
            return MCU_STATUS_BAD_INDEX;
        }
    }

    /* The last axis is consecutive in both arrays, unless it may be repeated. */
    const int32_t count = mcu_count_within(extents, p->rank, p->output_room);
    const int32_t run = p->rank > 0 && mode != MCU_REGION_MODE_BROADCAST ? extents[p->rank - 1] : 1;
    for (int32_t element = 0; element < count; element += run) {
        int32_t rest = element, from = 0, to = 0, from_stride = 1, to_stride = 1;
        for (int32_t axis = p->rank - 1; axis >= 0; axis--) {
            const int32_t index = rest % extents[axis], last = to_shape[axis] - extents[axis];
            from += (from_shape[axis] == 1 ? 0 : from_corner[axis] + index) * from_stride;
            to +=
                ((int32_t)mcu_corner(to_corner, axis, last, corner_type, mode) + index) * to_stride;
            rest /= extents[axis];
            from_stride *= from_shape[axis];
            to_stride *= to_shape[axis];
        }
        for (int32_t i = 0; i < run; i++) {
            mcu_move(output, to + i, input, from + i, element_bytes);
        }
    }
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_copy_rows(const mcu_copy_rows_t *p, mcu_context_t *context,
                                      mcu_dtype_t index_type, mcu_region_mode_t mode)
{
    const int64_t start =
        mcu_corner(mcu_input(context, p->index), 0, p->last_start, index_type, mode);
    uint8_t *output = mcu_output(context, p->output);

    if (start < 0 || start > p->last_start) {
        return MCU_STATUS_BAD_INDEX;
    }
    mcu_move_run(output + (int32_t)start * p->row_bytes, mcu_input(context, p->input), p->bytes);
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_check_shape(const mcu_check_shape_t *p, mcu_context_t *context)
{
    const uint8_t *conditions = mcu_input(context, p->conditions);
    bool holds = mcu_count_within(mcu_input(context, p->shape), p->rank, p->room) >= 0;

    for (int32_t i = 0; i < p->condition_count; i++) {
        holds = holds && conditions[i] != 0;
    }
    return holds ? MCU_STATUS_OK : MCU_STATUS_BAD_SHAPE;
}

#endif
