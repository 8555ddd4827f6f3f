/* Picks slices by index. An index out of range stops the model before anything is read with it. */
#ifndef MCU_GATHER_H
#define MCU_GATHER_H

#include "move.h"

/* The index at `place`, or -1 unless it is from 0 up to `limit`. */
MCU_INLINE int32_t mcu_checked_index(const void *indices, int32_t place, mcu_dtype_t type,
                                     int32_t limit)
{
    const int64_t index = type == MCU_DTYPE_INT64 ? ((const int64_t *)indices)[place]
                                                  : mcu_load(indices, place, type);
    return index >= 0 && index < limit ? (int32_t)index : -1;
}

MCU_INLINE mcu_status_t mcu_gather(const mcu_gather_t *p, mcu_context_t *context,
                                   mcu_dtype_t index_type)
{
    const uint8_t *input = mcu_input(context, p->input);
    const void *indices = mcu_input(context, p->indices);
    uint8_t *output = mcu_output(context, p->output);

    for (int32_t group = 0; group < p->batches * p->groups; group++) {
        int32_t place = group / p->groups * p->count * p->depth;

        for (int32_t i = 0; i < p->count; i++) {
            int32_t slice = group;

            for (int32_t axis = 0; axis < p->depth; axis++) {
                const int32_t limit = p->limits[axis];
                const int32_t index = mcu_checked_index(indices, place++, index_type, limit);
                if (index < 0) {
                    return MCU_STATUS_BAD_INDEX;
                }
                slice = slice * limit + index;
            }
            mcu_move_run(output, input + slice * p->slice_bytes, p->slice_bytes);
            output += p->slice_bytes;
        }
    }
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_gather_scaled(const mcu_gather_scaled_t *p, mcu_context_t *context,
                                          mcu_dtype_t type, mcu_dtype_t index_type)
{
    const void *table = mcu_input(context, p->table);
    const void *indices = mcu_input(context, p->indices);
    float *output = mcu_output(context, p->output);

    for (int32_t i = 0; i < p->count; i++) {
        const int32_t row = mcu_checked_index(indices, i, index_type, p->rows);
        if (row < 0) {
            return MCU_STATUS_BAD_INDEX;
        }
        const float scale = p->scales[p->scale_per_row ? row : 0];
        const int32_t zero_point = p->zero_points[p->zero_point_per_row ? row : 0];

        for (int32_t column = 0; column < p->columns; column++) {
            const int32_t value = mcu_load(table, row * p->columns + column, type);
            *output++ = (float)(value - zero_point) * scale;
        }
    }
    return MCU_STATUS_OK;
}

#endif
