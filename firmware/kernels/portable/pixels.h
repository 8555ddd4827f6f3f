/* Walks a 1x1 window that meets no padding, in jobs of one pixel. */
#ifndef MCU_PORTABLE_PIXELS_H
#define MCU_PORTABLE_PIXELS_H

#include "../window.h"
#include "job.h"

MCU_HELPER void mcu_run_pixels(const mcu_packed_layer_t *layer, const mcu_context_t *context,
                               mcu_inner_loop_t *run)
{
    const mcu_window_t *window = &layer->window;
    const int32_t end_row = mcu_end_row(window, context);
    const int8_t *source;
    mcu_job_t job;

    mcu_open_job(&job, layer);
    job.sources = &source;

    for (int32_t row = context->first_row; row < end_row; row++) {
        const int8_t *input = mcu_input(context, layer->input);
        int8_t *output = mcu_output(context, layer->output);
        input += mcu_input_row(window, mcu_row_span(window, row), 0);
        output += mcu_output_row(window, row);

        for (int32_t column = 0; column < window->x.output; column++) {
            source = input + column * window->x.stride * job.depth;
            job.outputs[0] = output + column * job.channels;
            run(&job);
        }
    }
}

#endif
