/* Int8 3x3 convolution by Winograd's method, in batches of four tiles of 4x4 outputs.
 * winograd.inc gives the arithmetic. */
#ifndef MCU_DSP_WINOGRAD_H
#define MCU_DSP_WINOGRAD_H

#include "lines.h"
#include "staging.h"

#define MCU_WINOGRAD_OUTPUTS 4 /* along each side of a tile */
#define MCU_WINOGRAD_INPUTS 6
#define MCU_WINOGRAD_TILES 4

/* winograd.inc knows the order of the members of both structs. */
typedef struct {
    /* Rows are stored from the last up, so one that does not exist can stand on the one above. */
    int8_t *rows[MCU_WINOGRAD_OUTPUTS];
    int32_t columns;
} mcu_winograd_tile_t;

typedef struct {
    uint32_t *terms;
    uint32_t *sums;
    const uint32_t *packed;
    mcu_winograd_tile_t *end;
    mcu_winograd_tile_t tiles[MCU_WINOGRAD_TILES];
} mcu_winograd_batch_t;

/* Transforms a tile's inputs, given its pixels column by column. `work` takes 72 words. */
typedef void mcu_winograd_inputs_t(uint32_t *terms, const int8_t *const *pixels, uint32_t *work);
/* Makes every channel of the tiles whose inputs have been transformed. */
typedef void mcu_winograd_outputs_t(const mcu_winograd_batch_t *batch);

/* Lists the inputs of the tile that starts at `x` in `lines`. */
MCU_INLINE void mcu_winograd_list(const int8_t **pixels, const mcu_winograd_dsp_t *p,
                                  const int8_t *input, const int32_t *lines, int32_t x)
{
    const int8_t *const padding = p->padding;
    const int32_t depth = p->window.input_channels, width = p->window.x.input;

    for (const int32_t end = x + MCU_WINOGRAD_INPUTS; x < end; x++) {
        for (int32_t line = 0; line < MCU_WINOGRAD_INPUTS; line++) {
            const bool is_input = (uint32_t)x < (uint32_t)width && lines[line] >= 0;
            *pixels++ = is_input ? input + lines[line] + x * depth : padding;
        }
    }
}

MCU_HELPER void mcu_winograd_rows(const mcu_winograd_dsp_t *p, const mcu_context_t *context,
                                  mcu_winograd_inputs_t *transform, mcu_winograd_outputs_t *finish)
{
    const mcu_window_t *window = &p->window;
    const int8_t *input = mcu_input(context, p->input);
    int8_t *output = mcu_output(context, p->output);
    const int8_t **pixels = mcu_output(context, p->pixels);
    const int32_t end_row = mcu_end_row(window, context);
    mcu_winograd_batch_t batch;

    batch.terms = mcu_output(context, p->terms);
    batch.sums = mcu_output(context, p->sums);
    batch.packed = mcu_stage(&p->table, context);
    batch.end = batch.tiles;

    for (int32_t row = context->first_row, rows; row < end_row; row += rows) {
        int32_t lines[MCU_WINOGRAD_INPUTS + 1], starts[MCU_WINOGRAD_OUTPUTS];
        rows = mcu_min(end_row - row, window->y.output - row % window->y.output);
        rows = mcu_min(rows, MCU_WINOGRAD_OUTPUTS);
        for (int32_t i = 0; i < MCU_WINOGRAD_OUTPUTS; i++) {
            lines[i + 2] = MCU_LINE_PADDING;
            if (i < rows) {
                mcu_list_lines(lines + i, window, row + i);
            }
            starts[i] = mcu_output_row(window, row + mcu_min(i, rows - 1));
        }

        for (int32_t x = 0; x < window->x.output; x += MCU_WINOGRAD_OUTPUTS) {
            mcu_winograd_list(pixels, p, input, lines, x - window->x.padding);
            transform(batch.terms + (batch.end - batch.tiles), pixels, batch.sums);
            for (int32_t i = 0; i < MCU_WINOGRAD_OUTPUTS; i++) {
                batch.end->rows[i] = output + starts[i] + x * window->output_channels;
            }
            batch.end->columns = window->x.output - x;
            if (++batch.end == batch.tiles + MCU_WINOGRAD_TILES) {
                finish(&batch);
                batch.end = batch.tiles;
            }
        }
    }
    if (batch.end != batch.tiles) {
        finish(&batch);
    }
}

MCU_INLINE mcu_status_t mcu_winograd_dsp(const mcu_winograd_dsp_t *p, mcu_context_t *context,
                                         mcu_winograd_inputs_t *transform,
                                         mcu_winograd_outputs_t *finish)
{
    mcu_winograd_rows(p, context, transform, finish);
    return MCU_STATUS_OK;
}

#endif
