/* Int8 1x1 convolutions of up to 64 input channels, four pixels at a time. */
#ifndef MCU_DSP_POINTWISE_H
#define MCU_DSP_POINTWISE_H

#include "../window.h"
#include "staging.h"

/* pointwise.inc knows the order of the members. */
typedef struct {
    const uint32_t *packed;
    int32_t depth;
    int32_t stride; /* from one pixel's inputs to the next one's */
    int32_t channels;
} mcu_pointwise_layer_t;

/* Makes pixels whose outputs are adjacent. It reads each four before it writes them. */
typedef void mcu_pointwise_run_t(const int8_t *input, int8_t *output, int32_t pixels,
                                 const mcu_pointwise_layer_t *layer);

MCU_HELPER void mcu_pointwise_runs(const mcu_pointwise_dsp_t *p, const mcu_context_t *context,
                                   mcu_pointwise_run_t *make_run)
{
    const mcu_window_t *window = &p->window;
    const int32_t end_row = mcu_end_row(window, context);
    const mcu_pointwise_layer_t layer = {mcu_stage(&p->table, context), window->input_channels,
                                         window->x.stride * window->input_channels,
                                         window->output_channels};

    for (int32_t row = context->first_row, rows = 1; row < end_row; row += rows) {
        const int8_t *input = mcu_input(context, p->input);
        int8_t *output = mcu_output(context, p->output);
        const int32_t line =
            row / window->y.output * window->y.input + row % window->y.output * window->y.stride;
        const int32_t held = window->input_rows_held;

        if (p->joins_rows) {
            rows = mcu_min(end_row - row, held - line % held);
            rows = mcu_min(rows, window->output_rows_held - row % window->output_rows_held);
        }
        make_run(input + line % held * window->x.input * layer.depth,
                 output + mcu_output_row(window, row), rows * window->x.output, &layer);
    }
}

MCU_INLINE mcu_status_t mcu_pointwise_dsp(const mcu_pointwise_dsp_t *p, mcu_context_t *context,
                                          mcu_pointwise_run_t *make_run)
{
    mcu_pointwise_runs(p, context, make_run);
    return MCU_STATUS_OK;
}

#endif
