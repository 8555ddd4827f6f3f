/* Walks a window in jobs of four pixels. A job lists where its inputs are, so inner loops know
 * nothing of strides, dilation, padding or line buffers. Only a new row costs a division. */
#ifndef MCU_PORTABLE_TILES_H
#define MCU_PORTABLE_TILES_H

#include "../window.h"
#include "job.h"

/* One output row, and the input that it reads. */
typedef struct {
    const int8_t *input;
    int8_t *output;
    mcu_span_t lines;
} mcu_tiled_row_t;

/* Lists the pixels from `column` on in the job's places from `first` on. Spare places repeat the
 * row's last pixel, so the job can be run as it stands. */
MCU_HELPER void mcu_list_pixels(mcu_job_t *job, const mcu_packed_layer_t *layer,
                                const mcu_tiled_row_t *row, int32_t column, int32_t first)
{
    const mcu_window_t *window = &layer->window;
    const int32_t line_places = window->x.taps * MCU_JOB_PIXELS;
    const int32_t depth = job->depth, dilation = window->x.dilation;

    job->offset = 0;
    for (int32_t tap = 0; tap < window->y.taps; tap++) {
        const bool is_input = tap >= row->lines.first && tap < row->lines.end;
        const uint32_t width = is_input ? (uint32_t)window->x.input : 0;
        const int8_t *line = row->input + (is_input ? mcu_input_row(window, row->lines, tap) : 0);
        const int8_t **sources = job->sources + tap * line_places;

        for (int32_t pixel = first; pixel < MCU_JOB_PIXELS; pixel++) {
            const int32_t at = mcu_min(column + pixel - first, window->x.output - 1);
            int32_t x = at * window->x.stride - window->x.padding;
            for (int32_t place = pixel; place < line_places; place += MCU_JOB_PIXELS) {
                sources[place] = (uint32_t)x < width ? line + x * depth : layer->padding;
                x += dilation;
            }
            job->outputs[pixel] = row->output + at * job->channels;
        }
    }
}

/* Runs the jobs that end in a row. `held` pixels wait from earlier rows; returns how many now do.
 */
MCU_INLINE int32_t mcu_run_row(mcu_job_t *job, const mcu_packed_layer_t *layer,
                               const mcu_tiled_row_t *row, int32_t held, mcu_inner_loop_t *run)
{
    const mcu_window_t *window = &layer->window;
    const bool has_all_lines = row->lines.first == 0 && row->lines.end == window->y.taps;
    bool can_slide = false;

    for (int32_t column = 0; column < window->x.output;) {
        /* Between two jobs that meet no padding, every source moves by the same amount. */
        if (can_slide && column + MCU_JOB_PIXELS <= layer->end_inner_column) {
            job->offset += MCU_JOB_PIXELS * window->x.stride * job->depth;
            const int32_t step = MCU_JOB_PIXELS * job->channels;
            for (int32_t pixel = 0; pixel < MCU_JOB_PIXELS; pixel++) {
                job->outputs[pixel] += step;
            }
        } else {
            mcu_list_pixels(job, layer, row, column, held);
            can_slide = has_all_lines && held == 0 && column >= layer->first_inner_column;
            if (held + window->x.output - column < MCU_JOB_PIXELS) {
                return held + window->x.output - column;
            }
        }
        run(job);
        column += MCU_JOB_PIXELS - held;
        held = 0;
    }
    return 0;
}

/* `sources` has room for four pointers a tap. `tile` is for the inner loop, if it needs one. */
MCU_HELPER void mcu_run_tiles(const mcu_packed_layer_t *layer, const mcu_context_t *context,
                              void *sources, void *tile, mcu_inner_loop_t *run)
{
    const mcu_window_t *window = &layer->window;
    const int32_t end_row = mcu_end_row(window, context);
    int32_t held = 0, rows_left = layer->rows_together;
    mcu_tiled_row_t row;
    mcu_job_t job;

    mcu_open_job(&job, layer);
    job.sources = sources;
    job.sources_end = job.sources + window->y.taps * window->x.taps * MCU_JOB_PIXELS;
    job.tile = tile;
    row.input = mcu_input(context, layer->input);

    for (int32_t y = context->first_row; y < end_row; y++) {
        row.lines = mcu_row_span(window, y);
        row.output = (int8_t *)mcu_output(context, layer->output) + mcu_output_row(window, y);
        held = mcu_run_row(&job, layer, &row, held, run);
        if (--rows_left == 0 || y + 1 == end_row) {
            if (held > 0) {
                run(&job);
            }
            held = 0;
            rows_left = layer->rows_together;
        }
    }
}

#endif
