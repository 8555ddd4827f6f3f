/* Int8 convolution as a matrix product, over tiles of four pixels. conv.inc describes a tile.
 *
 * A window is gathered in runs of adjacent inputs: a run is a whole line of the window, or one tap
 * where the line is dilated. Tiles carry on from one output row to the next. */
#ifndef MCU_DSP_CONV_H
#define MCU_DSP_CONV_H

#include "lines.h"

#define MCU_TILE_PIXELS 4

/* Widens one run into the tile for each of `pixels` pixels, whose inputs are `stride` apart. */
typedef void mcu_conv_widen_t(uint32_t *to, const int8_t *from, int32_t pixels, int32_t stride);
/* Makes every channel of the tile's pixels, or of the one that `tile` points at. */
typedef void mcu_conv_multiply_t(const uint32_t *tile, int8_t *output, const uint32_t *stream);

/* What gathering needs, in RAM because flash is slower. Lengths and strides are in bytes. */
typedef struct {
    mcu_conv_widen_t *widen;
    const int8_t *input;
    int32_t *lines;
    uint32_t *edge;
    uint32_t zero_points; /* the input's, in each byte */
    int32_t line_length;
    int32_t pixel_stride;
    int32_t run_length;
    int32_t run_stride;
    int32_t run_words; /* in the tile */
    int32_t runs;      /* in each line */
} mcu_conv_gather_t;

/* Widens one run for each of several pixels that meet the padding, from a padded copy of their
 * part of the line. That part starts `origin` bytes into the line. */
MCU_HELPER void mcu_conv_gather_edge(const mcu_conv_gather_t *gather, uint32_t *to, int32_t line,
                                     int32_t origin, int32_t pixels)
{
    const bool is_padding = line == MCU_LINE_PADDING;
    const int32_t stride = is_padding ? 0 : gather->pixel_stride;
    const int32_t length = (pixels - 1) * stride + gather->run_length;
    const int32_t first = is_padding ? length : mcu_min(mcu_max(-origin, 0), length);
    const int32_t end = mcu_max(mcu_min(gather->line_length - origin, length), first);
    const uint32_t zero_points = gather->zero_points;
    uint32_t *words = gather->edge;
    int8_t *copy = (int8_t *)words;

    /* Padding goes in first, in whole words, and the inputs then overwrite any excess. */
    for (int32_t word = (first + 3) >> 2; word > 0;) {
        words[--word] = zero_points;
    }
    for (int32_t word = (length + 3) >> 2; word > end >> 2;) {
        words[--word] = zero_points;
    }
    if (first < end) {
        const int8_t *from = gather->input + (line + origin + first);
        int8_t *next = copy + first;
        for (int32_t left = (end - first) >> 2; left > 0; left--, from += 4, next += 4) {
            __builtin_memcpy(next, from, 4);
        }
        while (next < copy + end) {
            *next++ = *from++;
        }
    }
    gather->widen(to, copy, pixels, stride);
}

/* Widens the windows of adjacent pixels. The first starts `origin` bytes into each line. */
MCU_INLINE void mcu_conv_gather(const mcu_conv_gather_t *gather, uint32_t *to, int32_t origin,
                                int32_t pixels)
{
    const int32_t last =
        gather->line_length - gather->run_length - (pixels - 1) * gather->pixel_stride;
    int32_t runs = gather->runs;

    do {
        const bool is_inside = origin >= 0 && origin <= last;
        const int32_t *line = gather->lines;
        do {
            if (is_inside && *line != MCU_LINE_PADDING) {
                gather->widen(to, gather->input + *line + origin, pixels, gather->pixel_stride);
            } else {
                mcu_conv_gather_edge(gather, to, *line, origin, pixels);
            }
            to += gather->run_words;
        } while (*++line != MCU_LINE_END);
        origin += gather->run_stride;
    } while (--runs > 0);
}

MCU_HELPER void mcu_conv_tiles(const mcu_conv_dsp_t *p, const mcu_context_t *context,
                               mcu_conv_widen_t *widen, mcu_conv_multiply_t *multiply_tile,
                               mcu_conv_multiply_t *multiply_pixel)
{
    const mcu_window_t *window = &p->window;
    const mcu_conv_gather_t gather = {
        .widen = widen,
        .input = mcu_input(context, p->input),
        .lines = mcu_output(context, p->lines),
        .edge = mcu_output(context, p->edge),
        .zero_points = (uint8_t)p->input_zero_point * UINT32_C(0x01010101),
        .line_length = window->x.input * window->input_channels,
        .pixel_stride = window->x.stride * window->input_channels,
        .run_length = p->run_length,
        .run_stride = window->x.dilation * window->input_channels,
        .run_words = (p->run_length + 1) / 2 * MCU_TILE_PIXELS,
        .runs = window->x.taps * window->input_channels / p->run_length,
    };
    const uint32_t *stream = p->stream;
    const int32_t channels = window->output_channels;
    const int32_t end_row = mcu_end_row(window, context);
    uint32_t *tile = mcu_output(context, p->tile);
    int8_t *output = NULL;
    int32_t held = 0;

    for (int32_t row = context->first_row; row < end_row; row++) {
        int32_t origin = -window->x.padding * window->input_channels;
        mcu_list_lines(gather.lines, window, row);
        if (held == 0) {
            output = (int8_t *)mcu_output(context, p->output) + mcu_output_row(window, row);
        }

        for (int32_t left = window->x.output; left > 0;) {
            const int32_t pixels = mcu_min(MCU_TILE_PIXELS - held, left);
            mcu_conv_gather(&gather, tile + held, origin, pixels);
            origin += pixels * gather.pixel_stride;
            left -= pixels;
            held += pixels;
            if (held == MCU_TILE_PIXELS) {
                multiply_tile(tile, output, stream);
                output += MCU_TILE_PIXELS * channels;
                held = 0;
            }
        }

        /* A tile's outputs are adjacent, so it cannot carry on where a line buffer wraps. */
        if (row + 1 == end_row || (row + 1) % window->output_rows_held == 0) {
            for (int32_t pixel = 0; pixel < held; pixel++) {
                multiply_pixel(tile + pixel, output + pixel * channels, stream);
            }
            held = 0;
        }
    }
}

MCU_INLINE mcu_status_t mcu_conv_dsp(const mcu_conv_dsp_t *p, mcu_context_t *context,
                                     mcu_conv_widen_t *widen, mcu_conv_multiply_t *multiply_tile,
                                     mcu_conv_multiply_t *multiply_pixel)
{
    mcu_conv_tiles(p, context, widen, multiply_tile, multiply_pixel);
    return MCU_STATUS_OK;
}

#endif
