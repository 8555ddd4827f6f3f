/* Int8 convolution as a matrix product, over tiles of up to four pixels. gather.inc fills a tile,
 * and conv.inc multiplies it. */
#ifndef MCU_DSP_CONV_H
#define MCU_DSP_CONV_H

#include "lines.h"
#include "staging.h"

/* Where the inputs under one output row are. The assembly knows this layout. */
typedef struct {
    int32_t *lines;
    const uint32_t *padding;
    const int8_t *input;
    uint32_t *edge;
} mcu_conv_source_t;

/* Fills `count` slots from `to`. The first one's inputs start `origin` bytes into each line. */
typedef void mcu_conv_gather_t(uint32_t *to, const mcu_conv_source_t *source, int32_t origin,
                               int32_t count);
/* Makes one group's channels of the tile's pixels. Only a fused addition reads `addend`. */
typedef void mcu_conv_multiply_t(const uint32_t *tile, int8_t *output, const uint32_t *packed,
                                 const int8_t *addend);

/* Whether `count` rows from `row` follow on in a buffer that holds `held`. */
MCU_INLINE bool mcu_rows_are_adjacent(int32_t row, int32_t count, int32_t held)
{
    return row % held + count <= held;
}

MCU_HELPER void mcu_conv_tiles(const mcu_tiled_conv_t *p, const mcu_context_t *context,
                               mcu_conv_gather_t *gather, mcu_conv_multiply_t *multiply_tile,
                               mcu_conv_multiply_t *multiply_rest)
{
    const mcu_window_t *window = &p->window;
    const mcu_conv_source_t source = {mcu_output(context, p->lines), p->padding,
                                      mcu_input(context, p->input), mcu_output(context, p->edge)};
    uint32_t *tile = mcu_output(context, p->tile);
    const uint32_t *const table = mcu_stage(&p->table, context);
    const int32_t pixels = p->pixels, shared_slots = p->shared_slots, stride = p->stride;
    const int32_t channels = window->output_channels;
    const int32_t end_row = mcu_end_row(window, context);
    int8_t *output = NULL;
    const int8_t *addend = NULL;
    int32_t held = 0;
    bool carries_on = false;

    for (int32_t row = context->first_row; row < end_row; row++) {
        mcu_list_lines(source.lines, window, row);
        if (held == 0) {
            /* A tile carries on into the next row only where some rows make whole tiles. */
            const int32_t rows = p->rows_together;
            carries_on = rows > 1 && rows <= end_row - row &&
                         mcu_rows_are_adjacent(row, rows, window->output_rows_held);
            output = (int8_t *)mcu_output(context, p->output) + mcu_output_row(window, row);
            addend = output;
            if (p->addend_rows_held > 0) {
                carries_on = carries_on && mcu_rows_are_adjacent(row, rows, p->addend_rows_held);
                addend = (const int8_t *)mcu_input(context, p->addend) +
                         row % p->addend_rows_held * window->x.output * channels;
            }
        }

        const uint32_t *packed = table;
        int32_t origin = p->origin;
        for (int32_t groups = p->groups;;) {
            for (int32_t left = window->x.output; left > 0;) {
                const int32_t count = mcu_min(pixels - held, left);
                gather(tile + held, &source, origin, count * p->slots_apart + shared_slots);
                origin += count * stride;
                left -= count;
                held += count;
                if (held == pixels) {
                    multiply_tile(tile, output, packed, addend);
                } else if (carries_on) {
                    break;
                } else {
                    multiply_rest(tile, output, packed, addend);
                }
                output += held * channels;
                addend += held * channels;
                held = 0;
            }
            if (--groups == 0) {
                break;
            }
            const int32_t back = window->x.output * channels - channels / p->groups;
            output -= back;
            addend -= back;
            origin += window->input_channels / p->groups - window->x.output * stride;
            packed += p->group_words;
        }
    }
}

MCU_INLINE mcu_status_t mcu_conv_dsp(const mcu_conv_dsp_t *p, mcu_context_t *context,
                                     mcu_conv_gather_t *gather, mcu_conv_multiply_t *multiply_tile,
                                     mcu_conv_multiply_t *multiply_rest)
{
    mcu_conv_tiles(&p->tiled, context, gather, multiply_tile, multiply_rest);
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_lean_conv_dsp(const mcu_lean_conv_dsp_t *p, mcu_context_t *context,
                                          mcu_conv_gather_t *gather,
                                          mcu_conv_multiply_t *multiply_tile,
                                          mcu_conv_multiply_t *multiply_rest)
{
    mcu_conv_tiles(&p->tiled, context, gather, multiply_tile, multiply_rest);
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_conv_add_dsp(const mcu_conv_add_dsp_t *p, mcu_context_t *context,
                                         mcu_conv_gather_t *gather,
                                         mcu_conv_multiply_t *multiply_tile,
                                         mcu_conv_multiply_t *multiply_rest)
{
    mcu_conv_tiles(&p->tiled, context, gather, multiply_tile, multiply_rest);
    return MCU_STATUS_OK;
}

#endif
