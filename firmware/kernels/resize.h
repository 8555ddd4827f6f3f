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

/* The value between two elements, with MCU_FRACTION_BITS more bits. */
MCU_INLINE int32_t mcu_between(const void *input, int32_t left, int32_t right, mcu_dtype_t type,
                               int32_t fraction)
{
    return mcu_load(input, left, type) * ((1 << MCU_FRACTION_BITS) - fraction) +
           mcu_load(input, right, type) * fraction;
}

MCU_INLINE mcu_status_t mcu_bilinear(const mcu_bilinear_t *p, mcu_context_t *context,
                                     mcu_dtype_t type)
{
    const mcu_grid_t *grid = &p->grid;
    const void *input = mcu_input(context, p->input);
    void *output = mcu_output(context, p->output);
    const int32_t shift = 2 * MCU_FRACTION_BITS;
    int32_t written = 0;

    for (int32_t line = 0; line < grid->batches * grid->height; line++) {
        const int32_t down = p->fractions[line % grid->height];

        for (int32_t x = 0; x < grid->width; x++) {
            const int32_t across = p->fractions[grid->height + x];
            const mcu_corners_t at = mcu_corners(grid, line, x);

            for (int32_t channel = 0; channel < grid->depth; channel++) {
                const int32_t left = at.left + channel, right = at.right + channel;
                const int32_t top = mcu_between(input, at.top + left, at.top + right, type, across);
                const int32_t bottom =
                    mcu_between(input, at.bottom + left, at.bottom + right, type, across);
                const int64_t total =
                    (int64_t)top * ((1 << MCU_FRACTION_BITS) - down) + (int64_t)bottom * down;
                const int32_t half = (1 << (shift - 1)) - (total < 0);
                mcu_store(output, written++, type, (int32_t)((total + half) >> shift));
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
    /* Volatile, so that no compiler fuses the product with a sum, which could change a result. */
    const volatile float product = (float)mcu_load(input, index, type) * down * across;
    return product;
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
