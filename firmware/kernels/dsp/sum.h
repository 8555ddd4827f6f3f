/* Sums and averages over all the pixels of an image. */
#ifndef MCU_DSP_SUM_H
#define MCU_DSP_SUM_H

#include "../pool.h"
#include "../reduce.h"

/* Sums MCU_LANES adjacent channels over every pixel. */
typedef void mcu_sum_channels_t(const void *input, int32_t *sums);

/* The first channel of a group. The last group overlaps the one before, rather than be short. */
MCU_INLINE int32_t mcu_first_lane(int32_t channel, int32_t channels)
{
    return mcu_min(channel, channels - MCU_LANES);
}

MCU_INLINE mcu_status_t mcu_global_average_dsp(const mcu_global_average_dsp_t *p,
                                               mcu_context_t *context, mcu_dtype_t type,
                                               mcu_sum_channels_t *sum_channels)
{
    const mcu_window_t *window = &p->window;
    const uint8_t *input = mcu_input(context, p->input);
    void *output = mcu_output(context, p->output);
    const int32_t channels = window->input_channels, count = window->y.input * window->x.input;
    const mcu_range_t range = p->range;

    for (int32_t row = context->first_row; row < mcu_end_row(window, context); row++) {
        const int32_t from = mcu_input_row(window, mcu_row_span(window, row), 0);
        const int32_t to = mcu_output_row(window, row);

        for (int32_t channel = 0; channel < channels; channel += MCU_LANES) {
            const int32_t first = mcu_first_lane(channel, channels);
            int32_t sums[MCU_LANES];
            sum_channels(input + (from + first) * mcu_lane_bytes(type), sums);
            for (int32_t lane = 0; lane < MCU_LANES; lane++) {
                const int32_t average = mcu_rounded_average(sums[lane], count);
                mcu_store(output, to + first + lane, type, mcu_clamp(average, range));
            }
        }
    }
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_quantized_sum_dsp(const mcu_quantized_sum_dsp_t *p,
                                              mcu_context_t *context, mcu_dtype_t type,
                                              mcu_sum_channels_t *sum_channels)
{
    const uint8_t *input = mcu_input(context, p->input);
    void *output = mcu_output(context, p->output);
    const int32_t channels = p->channels;
    const mcu_rescaling_t rescaling = p->rescaling;

    for (int32_t image = 0; image < p->images; image++) {
        for (int32_t channel = 0; channel < channels; channel += MCU_LANES) {
            const int32_t first = mcu_first_lane(channel, channels);
            int32_t sums[MCU_LANES];
            sum_channels(input + (image * p->pixels * channels + first) * mcu_lane_bytes(type),
                         sums);
            for (int32_t lane = 0; lane < MCU_LANES; lane++) {
                mcu_store(output, image * channels + first + lane, type,
                          mcu_rescale_sum(sums[lane], p->pixels, &rescaling));
            }
        }
    }
    return MCU_STATUS_OK;
}

#endif
