/* Float convolution on the FPU, a row at a time. A build without one runs the portable kernel. */
#ifndef MCU_FPU_CONV_H
#define MCU_FPU_CONV_H

#include "../conv.h"

/* What the assembly needs for one output row. conv.inc knows the order of the members. */
typedef struct {
    const float **lines; /* those under the window that are not padding, and then NULL */
    const void *weights; /* the first channel's, for the first of those lines */
    const float *scales;
    const float *bias;
    float *output;
    mcu_float_range_t range;
} mcu_fpu_operands_t;

typedef void mcu_fpu_row_t(const mcu_fpu_operands_t *operands);

MCU_HELPER void mcu_fpu_rows(const mcu_conv_fpu_t *p, const mcu_context_t *context,
                             int32_t weight_bytes, mcu_fpu_row_t *make_row)
{
    const mcu_conv_float_t *kernel = &p->kernel;
    const mcu_window_t *window = &kernel->window;
    const float *input = mcu_input(context, kernel->input);
    const uint8_t *weights = mcu_input(context, kernel->weights);
    float *output = mcu_output(context, kernel->output);
    const int32_t end_row = mcu_end_row(window, context);
    mcu_fpu_operands_t operands;

    operands.lines = mcu_output(context, p->lines);
    operands.scales = kernel->weight_scales;
    operands.bias = mcu_input(context, kernel->bias);
    operands.range = kernel->range;
    for (int32_t row = context->first_row; row < end_row; row++) {
        const mcu_span_t rows = mcu_row_span(window, row);
        const mcu_filter_t filter =
            mcu_filter(window, kernel->groups, kernel->weights_per_image, row, 0);
        const mcu_tap_t first = {rows.first < rows.end ? rows.first : 0, 0, 0, 0};
        const float **line = operands.lines;

        for (int32_t tap = rows.first; tap < rows.end; tap++) {
            *line++ = input + mcu_input_row(window, rows, tap);
        }
        *line = NULL;
        operands.weights = weights + mcu_tap_weights(window, filter, first) * weight_bytes;
        operands.output = output + mcu_output_row(window, row);
        make_row(&operands);
    }
}

/* Each shape of layer has its own instance of mcu_conv_fpu, and they all share this. */
MCU_HELPER mcu_status_t mcu_fpu_absent(const mcu_conv_float_t *kernel, mcu_context_t *context,
                                       mcu_dtype_t type, mcu_dtype_t weight_type)
{
    return mcu_conv_float(kernel, context, type, weight_type);
}

MCU_INLINE mcu_status_t mcu_conv_fpu(const mcu_conv_fpu_t *p, mcu_context_t *context,
                                     mcu_dtype_t type, mcu_dtype_t weight_type,
                                     mcu_fpu_row_t *make_row)
{
#if defined(__ARM_FP)
    const int32_t weight_bytes = weight_type == MCU_DTYPE_FLOAT32   ? 4
                                 : weight_type == MCU_DTYPE_FLOAT16 ? 2
                                                                    : 1;
    (void)type;
    mcu_fpu_rows(p, context, weight_bytes, make_row);
    return MCU_STATUS_OK;
#else
    (void)make_row;
    return mcu_fpu_absent(&p->kernel, context, type, weight_type);
#endif
}

#endif
