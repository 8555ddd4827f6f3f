/* Products with a matrix whose rows are each zero outside one run, as a mel filter bank's are. */
#ifndef MCU_BANDS_H
#define MCU_BANDS_H

#include "element.h"

MCU_HELPER void mcu_apply_bands(const mcu_bands_t *bands, const float *input, float *output)
{
    const float *weights = bands->weights;

    for (int32_t row = 0; row < bands->count; row++) {
        const float *value = input + bands->spans[2 * row], *const end =
                                                                input + bands->spans[2 * row + 1];
        float sum = 0.0f;

        for (; end - value >= 4; value += 4, weights += 4) {
            sum += value[0] * weights[0];
            sum += value[1] * weights[1];
            sum += value[2] * weights[2];
            sum += value[3] * weights[3];
        }
        while (value != end) {
            sum += *value++ * *weights++;
        }
        output[row] = sum + bands->bias[row];
    }
}

MCU_INLINE mcu_status_t mcu_band_product(const mcu_band_product_t *p, mcu_context_t *context)
{
    const float *input = mcu_input(context, p->input);
    float *output = mcu_output(context, p->output);

    for (int32_t row = 0; row < p->rows; row++) {
        mcu_apply_bands(&p->bands, input + row * p->depth, output + row * p->bands.count);
    }
    return MCU_STATUS_OK;
}

#endif
