/* What recurrent kernels share, beside their matrices. */
#ifndef MCU_RECURRENT_H
#define MCU_RECURRENT_H

#include "elementary.h"

/* The row of an input or output that holds one time step of one batch. */
MCU_INLINE int32_t mcu_timeline_row(const mcu_timeline_t *timeline, int32_t step, int32_t batch)
{
    return timeline->time_major ? step * timeline->batches + batch : batch * timeline->steps + step;
}

MCU_INLINE void mcu_copy_floats(float *to, const float *from, int32_t count)
{
    for (int32_t i = 0; i < count; i++) {
        to[i] = from[i];
    }
}

MCU_INLINE float mcu_nonlinearity(float value, const mcu_nonlinearity_t *function)
{
    return function->is_tanh ? mcu_tanh_inline(value) : mcu_clamp_float(value, function->range);
}

#endif
