/* SVDF. Each filter's memory moves on by a step just before it is read, so there is no scratch. */
#ifndef MCU_SVDF_H
#define MCU_SVDF_H

#include "matrix.h"
#include "recurrent.h"

/* Requantises a sum of features to the state. The zero point comes after the clamp, as in the
 * reference, so storing the result may wrap. */
MCU_INLINE int32_t mcu_svdf_newest(const mcu_svdf_t *p, int32_t sum)
{
    return mcu_clamp(mcu_rescale(sum, p->feature.scale), p->state_range) + p->state_zero_point;
}

/* A unit's output, from its biased sum over filters and time. */
MCU_INLINE int8_t mcu_svdf_result(const mcu_svdf_t *p, int32_t sum)
{
    const int32_t result = mcu_wrapping_add(mcu_rescale(sum, p->time.scale), p->output_zero_point);
    return (int8_t)mcu_clamp(result, p->output_range);
}

MCU_INLINE mcu_status_t mcu_svdf(const mcu_svdf_t *p, mcu_context_t *context,
                                 mcu_dtype_t state_type)
{
    const mcu_svdf_sizes_t sizes = p->sizes;
    const int8_t *input = mcu_input(context, p->input);
    const void *time_weights = mcu_input(context, p->time.weights);
    const int32_t *bias = mcu_input(context, p->time.bias);
    void *state = mcu_output(context, p->state);
    int8_t *output = mcu_output(context, p->output);
    int32_t slot = 0;

    for (int32_t batch = 0; batch < sizes.batches; batch++, input += sizes.features) {
        for (int32_t unit = 0; unit < sizes.units; unit++) {
            int32_t sum = bias != NULL ? bias[unit] : 0;

            for (int32_t filter = unit * sizes.rank; filter < (unit + 1) * sizes.rank; filter++) {
                const int32_t newest = mcu_svdf_newest(
                    p, mcu_matrix_row(&p->feature, context, filter, input, sizes.features));

                for (int32_t time = 0; time < sizes.memory; time++, slot++) {
                    const bool is_last = time == sizes.memory - 1;
                    const int32_t weight =
                        mcu_load(time_weights, filter * sizes.memory + time, state_type);
                    mcu_store(state, slot, state_type,
                              is_last ? newest : mcu_load(state, slot + 1, state_type));
                    sum = mcu_wrapping_add(sum, weight * mcu_load(state, slot, state_type));
                }
            }
            *output++ = mcu_svdf_result(p, sum);
        }
    }
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_svdf_float(const mcu_svdf_float_t *p, mcu_context_t *context,
                                       mcu_dtype_t state_type, mcu_dtype_t weight_type)
{
    MCU_ASSERT(state_type == MCU_DTYPE_FLOAT32);
    const mcu_svdf_sizes_t sizes = p->sizes;
    const float *input = mcu_input(context, p->input);
    float *memory = mcu_output(context, p->state);
    float *output = mcu_output(context, p->output);

    for (int32_t batch = 0; batch < sizes.batches; batch++, input += sizes.features) {
        for (int32_t unit = 0; unit < sizes.units; unit++) {
            float sum = mcu_float_matrix_bias(&p->time, context, unit);

            for (int32_t filter = unit * sizes.rank; filter < (unit + 1) * sizes.rank; filter++) {
                for (int32_t time = 1; time < sizes.memory; time++) {
                    memory[time - 1] = memory[time];
                }
                memory[sizes.memory - 1] = mcu_float_matrix_dot(&p->feature, context, filter, input,
                                                                sizes.features, weight_type);
                sum += mcu_float_matrix_dot(&p->time, context, filter, memory, sizes.memory,
                                            weight_type);
                memory += sizes.memory;
            }
            *output++ = mcu_nonlinearity(sum, &p->activation);
        }
    }
    return MCU_STATUS_OK;
}

#endif
