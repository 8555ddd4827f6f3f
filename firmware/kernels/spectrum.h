/* The short-time Fourier transform, a frame at a time, so that no array of frames is ever stored.
 */
#ifndef MCU_SPECTRUM_H
#define MCU_SPECTRUM_H

#include "bands.h"
#include "elementary.h"
#include "fft.h"

MCU_INLINE float mcu_sample_at(const mcu_spectrum_t *p, const void *signal, int32_t index,
                               mcu_dtype_t type)
{
    return type == MCU_DTYPE_FLOAT32 ? ((const float *)signal)[index]
                                     : (float)mcu_load(signal, index, type) * p->scale;
}

/* Puts a windowed frame in `to`, `gap` floats apart, with zeros between and after its samples. */
MCU_INLINE void mcu_load_frame(const mcu_spectrum_t *p, float *to, int32_t gap, const void *signal,
                               int32_t start, mcu_dtype_t type)
{
    const int32_t size = p->size, samples = p->samples;
    const float *window = p->window;

    for (int32_t i = gap == 1 ? size : 0; i < 2 * p->fft.points; i++) {
        to[i] = 0.0f;
    }
    if (start >= 0 && start + size <= samples) {
        for (int32_t i = 0; i < size; i++) {
            to[i * gap] = mcu_sample_at(p, signal, start + i, type) * window[i];
        }
        return;
    }
    for (int32_t i = 0, at = start; i < size; i++, at++) {
        const int32_t mirrored = at < 0 ? -at : at < samples ? at : 2 * (samples - 1) - at;
        const bool is_there = p->reflects || mirrored == at;

        to[i * gap] = (is_there ? mcu_sample_at(p, signal, mirrored, type) : 0.0f) * window[i];
    }
}

MCU_INLINE float mcu_measure(mcu_complex_t value, mcu_bin_form_t form)
{
    const float power = value.re * value.re + value.im * value.im;
    return form == MCU_BIN_FORM_POWER ? power : mcu_sqrt(power);
}

MCU_INLINE mcu_status_t mcu_spectrum(const mcu_spectrum_t *p, mcu_context_t *context,
                                     mcu_dtype_t type, mcu_bin_form_t form)
{
    const mcu_fft_t *fft = &p->fft;
    const uint8_t *signal = mcu_input(context, p->input);
    float *output = mcu_output(context, p->output);
    float *const first = mcu_output(context, p->scratch), *const second = first + 2 * fft->points;
    const int32_t bins = fft->length / 2 + 1, gap = fft->points == fft->length ? 2 : 1;

    for (int32_t row = 0; row < p->signals; row++, signal += p->signal_bytes) {
        for (int32_t frame = 0; frame < p->frames; frame++) {
            mcu_load_frame(p, first, gap, signal, p->start + frame * p->step, type);

            const float *transformed = mcu_fft(fft, first, second);
            float *const values = p->bands.count == 0    ? output
                                  : transformed == first ? second
                                                         : first;

            for (int32_t bin = 0; bin < bins; bin++) {
                const mcu_complex_t value = mcu_fft_bin(fft, transformed, bin);

                if (form == MCU_BIN_FORM_COMPLEX) {
                    mcu_complex_put(values, bin, value);
                } else {
                    values[bin] = mcu_measure(value, form);
                }
            }
            mcu_apply_bands(&p->bands, values, output);
            output += p->bands.count != 0            ? p->bands.count
                      : form == MCU_BIN_FORM_COMPLEX ? 2 * bins
                                                     : bins;
        }
    }
    return MCU_STATUS_OK;
}

#endif
