/* From a frame to the magnitudes of its bands: the steps before and after the transform. */
#ifndef MCU_SIGNAL_BANK_H
#define MCU_SIGNAL_BANK_H

#include "../bits.h"

MCU_INLINE void mcu_apply_window(int16_t *to, const int16_t *from, const int16_t *weights,
                                 int32_t size, int32_t shift)
{
    for (int32_t i = 0; i < size; i++) {
        to[i] = (int16_t)mcu_min(mcu_max(from[i] * weights[i] >> shift, INT16_MIN), INT16_MAX);
    }
}

/* Shifts left as far as the peak allows, and returns by how much. As in TFLite Micro, the peak has
 * 16 bits, so that the magnitude of -32768 wraps and the search starts again. */
MCU_INLINE int32_t mcu_scale_up(int16_t *to, const int16_t *from, int32_t size)
{
    int32_t peak = 0;

    for (int32_t i = 0; i < size; i++) {
        peak = from[i] > peak ? from[i] : -from[i] > peak ? (int16_t)-from[i] : peak;
    }
    const int32_t shift = peak > 0 ? 15 - mcu_bit_length((uint32_t)peak) : 0;

    for (int32_t i = 0; i < size; i++) {
        to[i] = (int16_t)((uint32_t)from[i] << shift);
    }
    return shift;
}

MCU_INLINE uint32_t mcu_energy_at(const int16_t *bins, int32_t index)
{
    const int32_t re = bins[2 * index], im = bins[2 * index + 1];
    return (uint32_t)(re * re) + (uint32_t)(im * im);
}

MCU_INLINE uint64_t mcu_run_sum(const mcu_triangles_t *bank, int32_t run, const int16_t *weights,
                                const uint32_t *powers)
{
    uint64_t sum = 0;

    weights += bank->first_weights[run];
    powers += bank->first_bins[run];
    for (int32_t i = 0, width = bank->widths[run]; i < width; i++) {
        sum += (uint64_t)weights[i] * powers[i];
    }
    return sum;
}

MCU_INLINE uint64_t mcu_band_sum(const mcu_triangles_t *bank, int32_t channel,
                                 const uint32_t *powers)
{
    return mcu_run_sum(bank, channel, bank->rising, powers) +
           mcu_run_sum(bank, channel + 1, bank->falling, powers);
}

/* The nearest integer that fits in half as many bits as the number needs: 16 or 32. */
MCU_HELPER uint32_t mcu_nearest_root(uint64_t number)
{
    const uint32_t high = (uint32_t)(number >> 32);
    const int32_t length = high != 0 ? 32 + mcu_bit_length(high) : mcu_bit_length((uint32_t)number);
    uint32_t root = 0;

    for (uint32_t bit = 1u << (mcu_max(length, 1) - 1) / 2; bit != 0; bit >>= 1) {
        root |= (uint64_t)(root | bit) * (root | bit) <= number ? bit : 0;
    }
    const bool is_full = root == (high != 0 ? UINT32_MAX : UINT16_MAX);
    return root + (!is_full && number - (uint64_t)root * root > root);
}

MCU_INLINE mcu_status_t mcu_signal_window(const mcu_signal_window_t *p, mcu_context_t *context)
{
    const int16_t *input = mcu_input(context, p->input);
    int16_t *output = mcu_output(context, p->output);

    for (int32_t row = 0; row < p->rows; row++, input += p->size, output += p->size) {
        mcu_apply_window(output, input, mcu_input(context, p->weights), p->size, p->shift);
    }
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_signal_auto_scale(const mcu_signal_auto_scale_t *p,
                                              mcu_context_t *context)
{
    int32_t *shift = mcu_output(context, p->shift);

    *shift = mcu_scale_up(mcu_output(context, p->output), mcu_input(context, p->input), p->size);
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_signal_energy(const mcu_signal_energy_t *p, mcu_context_t *context)
{
    const int16_t *input = mcu_input(context, p->input);
    uint32_t *output = mcu_output(context, p->output);

    for (int32_t i = 0; i < p->bins; i++) {
        output[i] = i >= p->start && i < p->end ? mcu_energy_at(input, i) : 0;
    }
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_signal_filter_bank(const mcu_signal_filter_bank_t *p,
                                               mcu_context_t *context)
{
    const uint32_t *input = mcu_input(context, p->input);
    uint64_t *output = mcu_output(context, p->output);

    for (int32_t channel = 0; channel < p->bank.channels; channel++) {
        output[channel] = mcu_band_sum(&p->bank, channel, input);
    }
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_signal_square_root(const mcu_signal_square_root_t *p,
                                               mcu_context_t *context)
{
    const uint64_t *input = mcu_input(context, p->input);
    const int32_t *shift = mcu_input(context, p->shift);
    uint32_t *output = mcu_output(context, p->output);

    for (int32_t i = 0; i < p->count; i++) {
        output[i] = mcu_nearest_root(input[i]) >> (*shift & 31);
    }
    return MCU_STATUS_OK;
}

#endif
