/* From the magnitudes of bands to features: noise reduction, gain control and the logarithm. */
#ifndef MCU_SIGNAL_LEVELS_H
#define MCU_SIGNAL_LEVELS_H

#include "../bits.h"

/* Moves the estimate of the noise on, and returns what remains of the signal. */
MCU_INLINE uint32_t mcu_reduce_noise(const mcu_noise_reduction_t *p, int32_t channel,
                                     uint32_t signal, uint32_t *noise)
{
    const uint64_t gain = (uint32_t)(channel & 1 ? p->odd_gain : p->even_gain);
    const uint64_t decay = (uint32_t)(channel & 1 ? p->odd_decay : p->even_decay);
    const uint32_t raised = signal << p->noise_bits;
    const uint32_t estimate = (uint32_t)((raised * gain + *noise * decay) >> p->fraction_bits);
    const uint32_t taken = estimate < raised ? estimate : raised;
    const uint32_t remains = (raised - taken) >> p->noise_bits;
    const uint32_t least =
        (uint32_t)((uint64_t)signal * (uint32_t)p->least_share >> p->fraction_bits);

    *noise = p->clamps ? taken : estimate;
    return remains > least ? remains : least;
}

MCU_INLINE int16_t mcu_gain_for(const int16_t *gains, uint32_t noise)
{
    if (noise <= 2) {
        return gains[noise];
    }
    const int32_t length = mcu_bit_length(noise);
    const int32_t place = (int32_t)(noise << (32 - length) >> 21 & 1023);
    const int16_t *terms = gains + (4 * length - 6);
    const int32_t slope = (terms[2] * place >> 5) + 32 * terms[1];

    return (int16_t)(terms[0] + ((slope * place + (1 << 14)) >> 15));
}

/* x * x / 4 below 2, and x - 1 above. x has 12 bits of fraction, and the result has 6. */
MCU_INLINE uint32_t mcu_control_gain(const mcu_gain_control_t *p, uint32_t signal, uint32_t noise)
{
    const uint32_t gain = (uint32_t)mcu_gain_for(p->gains, noise);
    const uint32_t x = (uint32_t)((uint64_t)signal * gain >> p->shift);

    return x < 2 << 12 ? x * x >> 20 : (x >> 6) - 64;
}

MCU_INLINE int16_t mcu_fixed_logarithm(const mcu_fixed_logarithm_t *p, uint32_t signal)
{
    const uint64_t ln_2 = 45426; /* Like the logarithms, it has 16 bits of fraction. */
    const uint32_t x = signal << p->shift;

    if (x <= 1) {
        return 0;
    }
    const int32_t whole = mcu_bit_length(x) - 1;
    const int32_t fraction = (int32_t)(x << (32 - whole) >> 16);
    const int16_t *ends = p->corrections + (fraction >> 9);
    const int32_t correction = ends[0] + ((ends[1] - ends[0]) * (fraction & 511) >> 16);
    const uint32_t binary = (uint32_t)((whole << 16) + fraction + correction);
    const uint32_t natural = (uint32_t)((binary * ln_2 + 0x8000) >> 16);

    return (int16_t)mcu_min((int32_t)((natural * (uint32_t)p->scale + 0x8000) >> 16), INT16_MAX);
}

MCU_INLINE mcu_status_t mcu_signal_subtraction(const mcu_signal_subtraction_t *p,
                                               mcu_context_t *context)
{
    const uint32_t *input = mcu_input(context, p->input);
    uint32_t *output = mcu_output(context, p->output), *noise = mcu_output(context, p->noise);
    uint32_t *estimate = mcu_output(context, p->estimate);

    for (int32_t i = 0; i < p->count; i++) {
        output[i] = mcu_reduce_noise(&p->reduction, i, input[i], &noise[i]);
        estimate[i] = noise[i];
    }
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_signal_pcan(const mcu_signal_pcan_t *p, mcu_context_t *context)
{
    const uint32_t *input = mcu_input(context, p->input), *noise = mcu_input(context, p->noise);
    uint32_t *output = mcu_output(context, p->output);

    for (int32_t i = 0; i < p->count; i++) {
        output[i] = mcu_control_gain(&p->control, input[i], noise[i]);
    }
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_signal_log(const mcu_signal_log_t *p, mcu_context_t *context)
{
    const uint32_t *input = mcu_input(context, p->input);
    int16_t *output = mcu_output(context, p->output);

    for (int32_t i = 0; i < p->count; i++) {
        output[i] = mcu_fixed_logarithm(&p->logarithm, input[i]);
    }
    return MCU_STATUS_OK;
}

#endif
