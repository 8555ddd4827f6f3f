/* Int8 SVDF, in two passes over the filters. */
#ifndef MCU_DSP_SVDF_H
#define MCU_DSP_SVDF_H

#include "matrix.h"

/* Puts each filter's newest value in the place of its oldest. */
typedef void mcu_svdf_features_t(const uint32_t *tile, void *state, const uint32_t *packed);
/* Rotates each filter's memory back into order, while multiplying it by the time weights. */
typedef void mcu_svdf_time_t(void *state, int8_t *output, const uint32_t *packed);

MCU_INLINE mcu_status_t mcu_svdf_dsp(const mcu_svdf_dsp_t *p, mcu_context_t *context,
                                     mcu_vector_widen_t *widen, mcu_svdf_features_t *features,
                                     mcu_svdf_time_t *time)
{
    const int8_t *input = mcu_input(context, p->input);
    int8_t *output = mcu_output(context, p->output);
    uint8_t *state = mcu_output(context, p->state);
    uint32_t *tile = mcu_output(context, p->tile);

    for (int32_t batch = 0; batch < p->sizes.batches; batch++) {
        widen(tile, input);
        features(tile, state, p->feature_packed);
        time(state, output, p->time_packed);
        input += p->sizes.features;
        output += p->sizes.units;
        state += p->state_bytes;
    }
    return MCU_STATUS_OK;
}

#endif
