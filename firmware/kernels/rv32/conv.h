/* Int8 convolution for RV32IM. It copies the windows of four pixels into a tile, for conv.inc.
 * An inner pixel reads each line of its window as one run of inputs, with no gap and no padding. */
#ifndef MCU_RV32_CONV_H
#define MCU_RV32_CONV_H

#include "../window.h"

#define MCU_RV32_PIXELS 4

typedef uint32_t *mcu_rv32_gather_t(uint32_t *tile, const int8_t *a, const int8_t *b,
                                    const int8_t *c, const int8_t *d, int32_t count);
typedef void mcu_rv32_tile_t(const mcu_filters_t *filters, const uint32_t *tile,
                             const uint32_t *tile_end, int8_t *const *outputs);

/* Where a pixel's window starts in its image, and the number of that image's first row. */
typedef struct {
    int32_t y;
    int32_t x;
    int32_t top;
} mcu_rv32_corner_t;

/* One line of a pixel's window. A line of padding has no width. */
typedef struct {
    const int8_t *start;
    uint32_t width;
} mcu_rv32_line_t;

MCU_INLINE mcu_rv32_line_t mcu_rv32_line(const mcu_window_t *window, const int8_t *input,
                                         const mcu_rv32_corner_t *corner, int32_t down)
{
    mcu_rv32_line_t line = {input, 0};
    if ((uint32_t)(corner->y + down) < (uint32_t)window->y.input) {
        const int32_t row = corner->top + corner->y + down, held = window->input_rows_held;
        line.start += (row < held ? row : row % held) * (window->x.input * window->input_channels);
        line.width = (uint32_t)window->x.input;
    }
    return line;
}

MCU_INLINE const int8_t *mcu_rv32_source(const mcu_conv_rv32_t *p, mcu_rv32_line_t line, int32_t x)
{
    return (uint32_t)x < line.width ? line.start + x * p->window.input_channels : p->padding;
}

/* `input` points to the first channel of a group. */
MCU_HELPER void mcu_rv32_fill_tile(const mcu_conv_rv32_t *p, const int8_t *input,
                                   const mcu_rv32_corner_t *at, bool is_inner, uint32_t *tile,
                                   mcu_rv32_gather_t *gather)
{
    const mcu_window_t *window = &p->window;
    const int32_t count = p->group_depth * (is_inner ? window->x.taps : 1);
    const int32_t reach = is_inner ? 1 : window->x.taps * window->x.dilation;

    for (int32_t down = 0; down < window->y.taps * window->y.dilation; down += window->y.dilation) {
        const mcu_rv32_line_t a = mcu_rv32_line(window, input, &at[0], down);
        const mcu_rv32_line_t b = mcu_rv32_line(window, input, &at[1], down);
        const mcu_rv32_line_t c = mcu_rv32_line(window, input, &at[2], down);
        const mcu_rv32_line_t d = mcu_rv32_line(window, input, &at[3], down);
        for (int32_t across = 0; across < reach; across += window->x.dilation) {
            tile = gather(tile, mcu_rv32_source(p, a, at[0].x + across),
                          mcu_rv32_source(p, b, at[1].x + across),
                          mcu_rv32_source(p, c, at[2].x + across),
                          mcu_rv32_source(p, d, at[3].x + across), count);
        }
    }
}

/* The same in fewer steps, for four inner pixels in a row from `first` on. */
MCU_INLINE void mcu_rv32_fill_inner_tile(const mcu_conv_rv32_t *p, const int8_t *input,
                                         const mcu_rv32_corner_t *first, uint32_t *tile,
                                         mcu_rv32_gather_t *gather)
{
    const mcu_window_t *window = &p->window;

    for (int32_t tap = 0; tap < window->y.taps; tap++) {
        const mcu_rv32_line_t line = mcu_rv32_line(window, input, first, tap * window->y.dilation);
        const int32_t step = line.width ? window->x.stride * window->input_channels : 0;
        const int8_t *a = mcu_rv32_source(p, line, first->x);
        tile = gather(tile, a, a + step, a + 2 * step, a + 3 * step,
                      window->x.taps * window->input_channels);
    }
}

MCU_INLINE bool mcu_rv32_is_inner(const mcu_conv_rv32_t *p, int32_t column, int32_t pixels)
{
    return column >= p->first_inner && column + pixels <= p->end_inner;
}

/* A tile runs on from one row to the next, among the rows that are made together. */
MCU_HELPER void mcu_rv32_run_tiles(const mcu_conv_rv32_t *p, const mcu_context_t *context,
                                   mcu_rv32_gather_t *gather, mcu_rv32_tile_t *four_pixels,
                                   mcu_rv32_tile_t *two_pixels)
{
    const mcu_window_t *window = &p->window;
    const int8_t *input = mcu_input(context, p->input);
    uint32_t *tile = mcu_output(context, p->tile);
    const int32_t end_row = mcu_end_row(window, context), channels = window->output_channels;
    mcu_rv32_corner_t corners[MCU_RV32_PIXELS];
    int8_t *outputs[MCU_RV32_PIXELS];
    int32_t held = 0, rows_left = p->rows_together;
    bool is_inner = true;

    for (int32_t row = context->first_row; row < end_row; row++) {
        int8_t *line = (int8_t *)mcu_output(context, p->output) + mcu_output_row(window, row);
        const int32_t y = row % window->y.output * window->y.stride - window->y.padding;
        const int32_t top = row / window->y.output * window->y.input;
        const bool is_last_row = --rows_left == 0 || row + 1 == end_row;

        for (int32_t column = 0; column < window->x.output;) {
            const mcu_rv32_corner_t corner = {y, column * window->x.stride - window->x.padding,
                                              top};
            int8_t *output = line + column * channels;

            if (held == 0 && mcu_rv32_is_inner(p, column, MCU_RV32_PIXELS)) {
                int8_t *const adjacent[] = {output, output + channels, output + 2 * channels,
                                            output + 3 * channels};
                mcu_rv32_fill_inner_tile(p, input, &corner, tile, gather);
                four_pixels(&p->filters, tile, tile + p->tile_words, adjacent);
                column += MCU_RV32_PIXELS;
                continue;
            }

            mcu_rv32_tile_t *run = held < 2 ? two_pixels : four_pixels;
            is_inner = is_inner && mcu_rv32_is_inner(p, column, 1);
            const bool is_last = ++column == window->x.output && is_last_row;
            /* The last pixel fills any spare places too. */
            do {
                corners[held] = corner;
                outputs[held] = output;
            } while (++held < MCU_RV32_PIXELS && is_last);

            if (held == MCU_RV32_PIXELS) {
                mcu_filters_t group = p->filters;
                for (int32_t first = 0; first < window->input_channels; first += p->group_depth) {
                    mcu_rv32_fill_tile(p, input + first, corners, is_inner, tile, gather);
                    run(&group, tile, tile + p->tile_words, outputs);
                    group.table += (uint32_t)group.table_bytes / sizeof *group.table;
                }
                held = 0;
                is_inner = true;
            }
        }
        rows_left = is_last_row ? p->rows_together : rows_left;
    }
}

MCU_INLINE mcu_status_t mcu_conv_rv32(const mcu_conv_rv32_t *p, mcu_context_t *context,
                                      mcu_rv32_gather_t *gather, mcu_rv32_tile_t *four_pixels,
                                      mcu_rv32_tile_t *two_pixels)
{
    mcu_rv32_run_tiles(p, context, gather, four_pixels, two_pixels);
    return MCU_STATUS_OK;
}

#endif
