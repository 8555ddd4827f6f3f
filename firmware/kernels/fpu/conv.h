/* Float convolution on the FPU, a row at a time. A build without one runs the portable kernel. */
#ifndef MCU_FPU_CONV_H
#define MCU_FPU_CONV_H

#include "../conv.h"

/* What the assembly needs for one output row. conv.inc knows the order of the members. */
typedef struct {
    const float **lines; /* those under the window that are not padding, and then NULL */
    const void *weights; /* the first channel's, for the first of those lines */
    const float *bias;
    float *output;
    const mcu_float_range_t *range;
    const float *scales;
} mcu_fpu_operands_t;

typedef void mcu_fpu_row_t(const mcu_fpu_operands_t *operands);

MCU_INLINE void mcu_fpu_constants(mcu_fpu_operands_t *operands, const mcu_conv_float_t *kernel,
                                  const mcu_context_t *context)
{
    operands->bias = mcu_input(context, kernel->bias);
    operands->range = &kernel->range;
    operands->scales = kernel->weight_scales;
}

/* A layer that makes one row from one line, as a dense layer does, needs nothing of its window. */
MCU_HELPER void mcu_fpu_only_row(const mcu_conv_float_t *kernel, const mcu_context_t *context,
                                 mcu_fpu_row_t *make_row)
{
    const float *line = mcu_input(context, kernel->input);
    mcu_fpu_operands_t operands;

    mcu_fpu_constants(&operands, kernel, context);
    operands.lines = &line;
    operands.weights = mcu_input(context, kernel->weights);
    operands.output = mcu_output(context, kernel->output);
    if (context->first_row == 0 && context->end_row > 0) {
        make_row(&operands);
    }
}

MCU_HELPER void mcu_fpu_rows(const mcu_conv_fpu_t *p, const mcu_context_t *context,
                             mcu_fpu_row_t *make_row)
{
    const mcu_conv_float_t *kernel = &p->kernel;
    const mcu_window_t *window = &kernel->window;
    const float *input = mcu_input(context, kernel->input);
    const uint8_t *weights = mcu_input(context, kernel->weights);
    float *output = mcu_output(context, kernel->output);
    const int32_t end_row = mcu_end_row(window, context);
    mcu_fpu_operands_t operands;

    mcu_fpu_constants(&operands, kernel, context);
    operands.lines = mcu_output(context, p->lines);
    for (int32_t row = context->first_row; row < end_row; row++) {
        const int32_t image = row / window->y.output;
        const mcu_span_t rows = mcu_span(&window->y, row - image * window->y.output);
        const int32_t held = window->input_rows_held, dilation = window->y.dilation;
        const int32_t length = p->line_floats;
        const float **line = operands.lines;

        if (rows.first < rows.end) {
            int32_t at = (image * window->y.input + rows.origin + rows.first * dilation) % held;
            for (int32_t left = rows.end - rows.first; left > 0; left--) {
                *line++ = input + at * length;
                at += at + dilation < held ? dilation : dilation - held;
            }
            operands.weights =
                weights + image * p->image_weight_bytes + rows.first * p->line_weight_bytes;
        } else {
            operands.weights = weights;
        }
        *line = NULL;
        operands.output = output + row % window->output_rows_held * p->row_floats;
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
                                     mcu_dtype_t type, mcu_dtype_t weight_type, bool is_one_row,
                                     mcu_fpu_row_t *make_row)
{
#if defined(__ARM_FP)
    (void)type;
    (void)weight_type;
    if (is_one_row) {
        mcu_fpu_only_row(&p->kernel, context, make_row);
    } else {
        mcu_fpu_rows(p, context, make_row);
    }
    return MCU_STATUS_OK;
#else
    (void)is_one_row;
    (void)make_row;
    return mcu_fpu_absent(&p->kernel, context, type, weight_type);
#endif
}

#endif
