/* Integer matrix products, two channels of one pixel at a time. The weights' zero point is taken
 * out afterwards, as a multiple of the pixel's total. */
#ifndef MCU_PORTABLE_MATMUL_H
#define MCU_PORTABLE_MATMUL_H

#include "../fixedpoint.h"
#include "../matrix_product.h"

/* What the kernels for both widths of sum have in common. */
typedef struct {
    const mcu_window_t *window;
    const void *input, *weights, *bias;
    void *output;
    const int32_t *weight_zero_points;
    const mcu_requantization_t *requantization;
    int32_t input_zero_point;
    bool weights_per_image;
    mcu_dtype_t type, weight_type;
    bool is_wide;
} mcu_matmul_t;

/* Sums are unsigned so that they wrap. A narrow one uses only its low word. */
MCU_INLINE uint64_t mcu_matmul_add(uint64_t sum, int32_t a, int32_t b, bool is_wide)
{
    return is_wide ? sum + (uint64_t)((int64_t)a * b) : (uint32_t)sum + (uint32_t)a * (uint32_t)b;
}

MCU_UNROLLED void mcu_matmul_store(const mcu_matmul_t *k, int32_t start, int32_t channel,
                                   uint64_t sum, uint64_t total)
{
    if (k->weight_zero_points != NULL) {
        sum -= total * (uint64_t)(int64_t)k->weight_zero_points[channel];
    }
    if (k->bias != NULL) {
        sum += k->is_wide ? ((const uint64_t *)k->bias)[channel]
                          : ((const uint32_t *)k->bias)[channel];
    }
    mcu_store(k->output, start + channel, k->type,
              k->is_wide ? mcu_requantize_wide((int64_t)sum, k->requantization, channel)
                         : mcu_requantize((int32_t)sum, k->requantization, channel));
}

MCU_INLINE void mcu_matmul_pixel(const mcu_matmul_t *k, mcu_product_row_t at, int32_t depth,
                                 int32_t channels)
{
    uint64_t total = 0;

    for (int32_t i = 0; k->weight_zero_points && i < depth; i++) {
        const int32_t value = mcu_load(k->input, at.input + i, k->type) - k->input_zero_point;
        total = mcu_matmul_add(total, value, 1, k->is_wide);
    }
    for (int32_t channel = 0; channel < channels; channel += 2) {
        /* An odd last channel is paired with itself. */
        const int32_t other = mcu_min(channel + 1, channels - 1);
        const int32_t first = at.weights + channel * depth, second = at.weights + other * depth;
        uint64_t a = 0, b = 0;

        for (int32_t i = 0; i < depth; i++) {
            const int32_t value = mcu_load(k->input, at.input + i, k->type) - k->input_zero_point;
            a = mcu_matmul_add(a, value, mcu_load(k->weights, first + i, k->weight_type),
                               k->is_wide);
            b = mcu_matmul_add(b, value, mcu_load(k->weights, second + i, k->weight_type),
                               k->is_wide);
        }
        mcu_matmul_store(k, at.output, channel, a, total);
        mcu_matmul_store(k, at.output, other, b, total);
    }
}

MCU_INLINE mcu_status_t mcu_matmul(const mcu_matmul_t *k, const mcu_context_t *context)
{
    const mcu_window_t *window = k->window;
    const int32_t depth = window->input_channels, channels = window->output_channels;

    for (int32_t row = context->first_row; row < mcu_end_row(window, context); row++) {
        mcu_product_row_t at = mcu_product_row(window, k->weights_per_image, row);
        for (int32_t left = window->x.output; left > 0; left--) {
            mcu_matmul_pixel(k, at, depth, channels);
            at.input += depth;
            at.output += channels;
        }
    }
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_matmul32_portable(const mcu_matmul32_portable_t *p,
                                              mcu_context_t *context, mcu_dtype_t type,
                                              mcu_dtype_t weight_type)
{
    const mcu_conv_t *kernel = &p->kernel;
    const mcu_requantization_t requantization = kernel->requantization;
    const mcu_matmul_t k = {&kernel->window,
                            mcu_input(context, kernel->input),
                            mcu_input(context, kernel->weights),
                            mcu_input(context, kernel->bias),
                            mcu_output(context, kernel->output),
                            kernel->weight_zero_points,
                            &requantization,
                            kernel->input_zero_point,
                            kernel->weights_per_image,
                            type,
                            weight_type,
                            false};
    return mcu_matmul(&k, context);
}

MCU_INLINE mcu_status_t mcu_matmul64_portable(const mcu_matmul64_portable_t *p,
                                              mcu_context_t *context, mcu_dtype_t type,
                                              mcu_dtype_t weight_type)
{
    const mcu_conv_wide_t *kernel = &p->kernel;
    const mcu_requantization_t requantization = kernel->requantization;
    const mcu_matmul_t k = {&kernel->window,
                            mcu_input(context, kernel->input),
                            mcu_input(context, kernel->weights),
                            mcu_input(context, kernel->bias),
                            mcu_output(context, kernel->output),
                            kernel->weight_zero_points,
                            &requantization,
                            kernel->input_zero_point,
                            kernel->weights_per_image,
                            type,
                            weight_type,
                            true};
    return mcu_matmul(&k, context);
}

#endif
