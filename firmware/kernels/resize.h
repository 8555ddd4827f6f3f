/* Bilinear resizing, from tables of each output row's and column's neighbours and fractions. */
#ifndef MCU_RESIZE_H
#define MCU_RESIZE_H

#include "element.h"

#define MCU_FRACTION_BITS 10

/* Where the four input pixels round an output pixel start: at a row's offset plus a column's. */
typedef struct {
    int32_t top, bottom, left, right;
} mcu_corners_t;

/* `line` counts the output rows of all batches. */
MCU_INLINE mcu_corners_t mcu_corners(const mcu_grid_t *grid, int32_t line, int32_t x)
{
    const int32_t *rows = grid->neighbors + 2 * (line % grid->height);
    const int32_t *columns = grid->neighbors + 2 * (grid->height + x);
    const int32_t first_row = line / grid->height * grid->input_height;
    const int32_t row_size = grid->input_width * grid->depth;
    const mcu_corners_t corners = {(first_row + rows[0]) * row_size,
                                   (first_row + rows[1]) * row_size, columns[0] * grid->depth,
                                   columns[1] * grid->depth};
    return corners;
}

/* The value between two others, with MCU_FRACTION_BITS more bits. */
MCU_INLINE int32_t mcu_between(int32_t first, int32_t second, int32_t fraction)
{
    return first * (1 << MCU_FRACTION_BITS) + (second - first) * fraction;
}

/* The same between two such values, rounded to a whole step. Only int16 needs more than 32 bits. */
MCU_INLINE int32_t mcu_step_between(int32_t top, int32_t bottom, int32_t down, mcu_dtype_t type)
{
    const int32_t shift = 2 * MCU_FRACTION_BITS, half = 1 << (shift - 1);
    if (type == MCU_DTYPE_INT16) {
        const int64_t total =
            (int64_t)top * ((1 << MCU_FRACTION_BITS) - down) + (int64_t)bottom * down;
        return (int32_t)((total + half - (total < 0)) >> shift);
    }
    const int32_t total = mcu_between(top, bottom, down);
    return (total + half - (total < 0)) >> shift;
}

MCU_INLINE mcu_status_t mcu_bilinear(const mcu_bilinear_t *p, mcu_context_t *context,
                                     mcu_dtype_t type)
{
    const mcu_grid_t grid = p->grid; /* a copy, which stores through `output` cannot alias */
    const void *input = mcu_input(context, p->input);
    void *output = mcu_output(context, p->output);
    int32_t written = 0;

    for (int32_t line = 0; line < grid.batches * grid.height; line++) {
        const int32_t down = p->fractions[line % grid.height];

        for (int32_t x = 0; x < grid.width; x++) {
            const int32_t across = p->fractions[grid.height + x];
            const mcu_corners_t at = mcu_corners(&grid, line, x);

            for (int32_t channel = 0; channel < grid.depth; channel++) {
                const int32_t left = at.left + channel, right = at.right + channel;
                const int32_t top = mcu_between(mcu_load(input, at.top + left, type),
                                                mcu_load(input, at.top + right, type), across);
                const int32_t bottom =
                    mcu_between(mcu_load(input, at.bottom + left, type),
                                mcu_load(input, at.bottom + right, type), across);
                mcu_store(output, written++, type, mcu_step_between(top, bottom, down, type));
            }
        }
    }
    return MCU_STATUS_OK;
}

MCU_INLINE float mcu_weighted_corner(const void *input, int32_t index, mcu_dtype_t type, float down,
                                     float across)
{
    if (type == MCU_DTYPE_FLOAT32) {
        return ((const float *)input)[index] * down * across;
    }
    return mcu_unfused((float)mcu_load(input, index, type) * down * across);
}

MCU_INLINE mcu_status_t mcu_bilinear_float(const mcu_bilinear_float_t *p, mcu_context_t *context,
                                           mcu_dtype_t type)
{
    const mcu_grid_t *grid = &p->grid;
    const void *input = mcu_input(context, p->input);
    void *output = mcu_output(context, p->output);
    int32_t written = 0;

    for (int32_t line = 0; line < grid->batches * grid->height; line++) {
        const float down = p->fractions[line % grid->height], up = 1.0f - down;

        for (int32_t x = 0; x < grid->width; x++) {
            const float across = p->fractions[grid->height + x], back = 1.0f - across;
            const mcu_corners_t at = mcu_corners(grid, line, x);

            for (int32_t channel = 0; channel < grid->depth; channel++) {
                const int32_t left = at.left + channel, right = at.right + channel;
                float total = mcu_weighted_corner(input, at.top + left, type, up, back);
                total += mcu_weighted_corner(input, at.bottom + left, type, down, back);
                total += mcu_weighted_corner(input, at.top + right, type, up, across);
                total += mcu_weighted_corner(input, at.bottom + right, type, down, across);
                if (type == MCU_DTYPE_FLOAT32) {
                    ((float *)output)[written++] = total;
                } else {
                    mcu_store(output, written++, type, (int32_t)(total + 0.5f));
                }
            }
        }
    }
    return MCU_STATUS_OK;
}

#endif
