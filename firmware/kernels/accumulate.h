/* Per-channel sums of an image, accumulated row by row in a stream. */
#ifndef MCU_ACCUMULATE_H
#define MCU_ACCUMULATE_H

#include "float_sum.h"
#include "int64.h"
#include "lanes.h"

MCU_INLINE mcu_status_t mcu_accumulate_sum(const mcu_accumulate_sum_t *p, mcu_context_t *context,
                                           mcu_dtype_t type, bool subtracts)
{
    /* Inverting every bit before and after turns the addition into a subtraction. */
    const int32_t flip = subtracts ? -1 : 0;
    const void *input = mcu_input(context, p->input);
    int32_t *totals = mcu_output(context, p->totals);
    const int32_t pixels = p->pixels, channels = p->channels;
    int32_t channel = 0;

    /* Sums in an array of their own stay in registers, since no input can be one of them. */
    for (; channel + MCU_LANES <= channels; channel += MCU_LANES, totals += MCU_LANES) {
        int32_t sums[MCU_LANES] = {totals[0] ^ flip, totals[1] ^ flip, totals[2] ^ flip,
                                   totals[3] ^ flip};
        mcu_fold_lanes(sums, MCU_LANES, input, channel, channels, pixels, type, false);
        totals[0] = sums[0] ^ flip;
        totals[1] = sums[1] ^ flip;
        totals[2] = sums[2] ^ flip;
        totals[3] = sums[3] ^ flip;
    }
    for (; channel < channels; channel++) {
        int32_t sum = *totals ^ flip;
        mcu_fold_lanes(&sum, 1, input, channel, channels, pixels, type, false);
        *totals++ = sum ^ flip;
    }
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_accumulate_float(const mcu_accumulate_float_t *p,
                                             mcu_context_t *context, mcu_dtype_t type,
                                             bool compensated)
{
    MCU_ASSERT(type == MCU_DTYPE_FLOAT32);
    const float *input = mcu_input(context, p->input);
    float *totals = mcu_output(context, p->totals);
    const int32_t channels = p->channels, pixels = p->pixels;
    float *lost = totals + channels;

    for (int32_t channel = 0; channel < channels; channel++) {
        mcu_float_sum_t sum = {totals[channel], compensated ? lost[channel] : 0.0f};
        if (compensated) {
            mcu_accumulate_run(&sum, input + channel, pixels, channels, 0.0f, false);
            lost[channel] = sum.lost;
        }
        for (int32_t pixel = 0; !compensated && pixel < pixels; pixel++) {
            sum.total += input[pixel * channels + channel];
        }
        totals[channel] = sum.total;
    }
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_accumulate_extreme(const mcu_accumulate_extreme_t *p,
                                               mcu_context_t *context, mcu_dtype_t type,
                                               bool largest)
{
    const void *input = mcu_input(context, p->input);
    void *totals = mcu_output(context, p->totals);
    const int32_t channels = p->channels, end = p->pixels * channels;

    for (int32_t channel = 0; channel < channels; channel++) {
        if (type == MCU_DTYPE_FLOAT32) {
            float best = ((float *)totals)[channel];
            for (int32_t i = channel; i < end; i += channels) {
                const float value = ((const float *)input)[i];
                best = (largest ? value > best : value < best) ? value : best;
            }
            ((float *)totals)[channel] = best;
        } else {
            int64_t best = mcu_load_int64(totals, channel, type);
            for (int32_t i = channel; i < end; i += channels) {
                const int64_t value = mcu_load_int64(input, i, type);
                const bool wins = largest ? mcu_integer_exceeds(value, best, type)
                                          : mcu_integer_exceeds(best, value, type);
                best = wins ? value : best;
            }
            mcu_store_int64(totals, channel, type, best);
        }
    }
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_finish_float(const mcu_finish_float_t *p, mcu_context_t *context,
                                         mcu_dtype_t type)
{
    MCU_ASSERT(type == MCU_DTYPE_FLOAT32);
    const float *sums = mcu_input(context, p->sums);
    float *output = mcu_output(context, p->output);

    for (int32_t channel = 0; channel < p->channels; channel++) {
        output[channel] = mcu_clamp_float(sums[channel] / (float)p->count, p->range);
    }
    return MCU_STATUS_OK;
}

#endif
