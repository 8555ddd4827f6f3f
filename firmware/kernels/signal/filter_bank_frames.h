/* The magnitudes of the bands of each frame of a sound. */
#ifndef MCU_SIGNAL_FILTER_BANK_FRAMES_H
#define MCU_SIGNAL_FILTER_BANK_FRAMES_H

#include "bank.h"
#include "transform.h"

MCU_INLINE mcu_status_t mcu_filter_bank_frames(const mcu_filter_bank_frames_t *p,
                                               mcu_context_t *context)
{
    const int16_t *input = mcu_input(context, p->input), *weights = mcu_input(context, p->weights);
    int16_t *frame = mcu_output(context, p->frame), *bins = mcu_output(context, p->bins);
    uint32_t *powers = mcu_output(context, p->powers), *output = mcu_output(context, p->output);

    for (int32_t n = 0; n < p->frames; n++) {
        mcu_apply_window(frame, input + n * p->step, weights, p->size, p->shift);

        const int32_t shift = mcu_scale_up(frame, frame, p->size);

        mcu_signal_transform(&p->fft, context, frame, p->size, bins, MCU_DTYPE_INT16);
        for (int32_t i = 0, last = p->fft.points; i <= last; i++) {
            powers[i] = mcu_energy_at(bins, i);
        }
        for (int32_t channel = 0; channel < p->bank.channels; channel++) {
            *output++ = mcu_nearest_root(mcu_band_sum(&p->bank, channel, powers)) >> shift;
        }
    }
    return MCU_STATUS_OK;
}

#endif
