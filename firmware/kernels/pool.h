/* Average and maximum pooling. Padding takes no part in either. */
#ifndef MCU_POOL_H
#define MCU_POOL_H

#include "fixedpoint.h"
#include "window.h"

MCU_INLINE int32_t mcu_tap_count(const mcu_pixel_t *at)
{
    return (at->rows.end - at->rows.first) * (at->columns.end - at->columns.first);
}

MCU_INLINE mcu_status_t mcu_pool(const mcu_pool_t *p, mcu_context_t *context, mcu_dtype_t type,
                                 mcu_pooling_t pooling)
{
    const mcu_window_t *window = &p->window;
    const void *input = mcu_input(context, p->input);
    void *output = mcu_output(context, p->output);
    const bool is_max = pooling == MCU_POOLING_MAX;

    for (mcu_pixel_t at = mcu_pixels(context); mcu_next_pixel(&at, window, context);) {
        const int32_t count = mcu_tap_count(&at);
        MCU_ASSERT(count > 0);
        for (int32_t channel = 0; channel < window->output_channels; channel++) {
            int32_t result = is_max ? INT32_MIN : 0;

            for (int32_t y = at.rows.first; y < at.rows.end; y++) {
                const int32_t row = mcu_input_row(window, at.rows, y) + channel;
                for (int32_t x = at.columns.first; x < at.columns.end; x++) {
                    const int32_t value =
                        mcu_load(input, row + mcu_input_column(window, at.columns, x), type);
                    result = is_max ? mcu_max(result, value) : result + value;
                }
            }
            if (!is_max) {
                result = (result > 0 ? result + count / 2 : result - count / 2) / count;
            }
            mcu_store(output, at.output + channel, type, mcu_clamp(result, p->range));
        }
    }
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_pool_float(const mcu_pool_float_t *p, mcu_context_t *context,
                                       mcu_dtype_t type, mcu_pooling_t pooling)
{
    MCU_ASSERT(type == MCU_DTYPE_FLOAT32);
    const mcu_window_t *window = &p->window;
    const float *input = mcu_input(context, p->input);
    float *output = mcu_output(context, p->output);
    const bool is_max = pooling == MCU_POOLING_MAX;

    for (mcu_pixel_t at = mcu_pixels(context); mcu_next_pixel(&at, window, context);) {
        for (int32_t channel = 0; channel < window->output_channels; channel++) {
            float result = is_max ? -FLT_MAX : 0.0f;

            for (int32_t y = at.rows.first; y < at.rows.end; y++) {
                const int32_t row = mcu_input_row(window, at.rows, y) + channel;
                for (int32_t x = at.columns.first; x < at.columns.end; x++) {
                    const float value = input[row + mcu_input_column(window, at.columns, x)];
                    result = !is_max ? result + value : value > result ? value : result;
                }
            }
            if (!is_max) {
                result /= (float)mcu_tap_count(&at);
            }
            output[at.output + channel] = mcu_clamp_float(result, p->range);
        }
    }
    return MCU_STATUS_OK;
}

#endif
