/* The features of each frame. It takes a channel at a time, so the noise needs no memory. */
#ifndef MCU_SIGNAL_PCAN_FRAMES_H
#define MCU_SIGNAL_PCAN_FRAMES_H

#include "levels.h"

MCU_INLINE mcu_status_t mcu_pcan_frames(const mcu_pcan_frames_t *p, mcu_context_t *context)
{
    const uint32_t *input = mcu_input(context, p->input);
    int16_t *output = mcu_output(context, p->output);
    const int32_t channels = p->channels, count = p->frames * channels;

    for (int32_t channel = 0; channel < channels; channel++) {
        uint32_t noise = 0;

        for (int32_t i = channel; i < count; i += channels) {
            const uint32_t signal = mcu_reduce_noise(&p->reduction, channel, input[i], &noise);

            output[i] =
                mcu_fixed_logarithm(&p->logarithm, mcu_control_gain(&p->control, signal, noise));
        }
    }
    return MCU_STATUS_OK;
}

#endif
