/* Bilinear resizing, from tables of each output row's and column's neighbours and fractions. */
#ifndef MCU_RESIZE_H
#define MCU_RESIZE_H

#include "element.h"

#define MCU_FRACTION_BITS 10

/* Where the two input pixels round an output pixel start, along one axis. */
typedef struct {
    int32_t before, after;
} mcu_neighbors_t;

/* `line` counts the output rows of all batches. */
MCU_INLINE mcu_neighbors_t mcu_neighbor_rows(const mcu_grid_t *grid, int32_t line)
{
    const int32_t *rows = grid->neighbors + 2 * (line % grid->height);
    const int32_t first_row = line / grid->height * grid->input_height;
    const int32_t row_size = grid->input_width * grid->depth;
    const mcu_neighbors_t found = {(first_row + rows[0]) * row_size,
                                   (first_row + rows[1]) * row_size};
    return found;
}

MCU_INLINE mcu_neighbors_t mcu_neighbor_columns(const mcu_grid_t *grid, int32_t x)
{
    const int32_t *columns = grid->neighbors + 2 * (grid->height + x);
    const mcu_neighbors_t found = {columns[0] * grid->depth, columns[1] * grid->depth};
    return found;
}

/* The elements of the four input pixels round an output pixel. */
typedef struct {
    const uint8_t *top_left, *top_right, *bottom_left, *bottom_right;
} mcu_corners_t;

MCU_INLINE mcu_corners_t mcu_corners(const uint8_t *input, mcu_neighbors_t rows,
                                     mcu_neighbors_t columns, int32_t bytes)
{
    const mcu_corners_t found = {input + (rows.before + columns.before) * bytes,
                                 input + (rows.before + columns.after) * bytes,
                                 input + (rows.after + columns.before) * bytes,
                                 input + (rows.after + columns.after) * bytes};
    return found;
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
    const int32_t bytes = type == MCU_DTYPE_INT16 ? 2 : 1;
    const uint8_t *input = mcu_input(context, p->input);
    uint8_t *output = mcu_output(context, p->output);

    for (int32_t line = 0; line < grid.batches * grid.height; line++) {
        const int32_t down = p->fractions[line % grid.height];
        const mcu_neighbors_t rows = mcu_neighbor_rows(&grid, line);

        for (int32_t x = 0; x < grid.width; x++, output += grid.depth * bytes) {
            const int32_t across = p->fractions[grid.height + x];
            const mcu_corners_t at =
                mcu_corners(input, rows, mcu_neighbor_columns(&grid, x), bytes);

            for (int32_t i = 0; i < grid.depth; i++) {
                const int32_t top = mcu_between(mcu_load(at.top_left, i, type),
                                                mcu_load(at.top_right, i, type), across);
                const int32_t bottom = mcu_between(mcu_load(at.bottom_left, i, type),
                                                   mcu_load(at.bottom_right, i, type), across);
                mcu_store(output, i, type, mcu_step_between(top, bottom, down, type));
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
    const int32_t bytes = type == MCU_DTYPE_FLOAT32 ? 4 : type == MCU_DTYPE_INT16 ? 2 : 1;
    const uint8_t *input = mcu_input(context, p->input);
    void *output = mcu_output(context, p->output);
    int32_t written = 0;

    for (int32_t line = 0; line < grid->batches * grid->height; line++) {
        const float down = p->fractions[line % grid->height], up = 1.0f - down;
        const mcu_neighbors_t rows = mcu_neighbor_rows(grid, line);

        for (int32_t x = 0; x < grid->width; x++) {
            const float across = p->fractions[grid->height + x], back = 1.0f - across;
            const mcu_corners_t at = mcu_corners(input, rows, mcu_neighbor_columns(grid, x), bytes);

            for (int32_t i = 0, depth = grid->depth; i < depth; i++) {
                float total = mcu_weighted_corner(at.top_left, i, type, up, back);
                total += mcu_weighted_corner(at.bottom_left, i, type, down, back);
                total += mcu_weighted_corner(at.top_right, i, type, up, across);
                total += mcu_weighted_corner(at.bottom_right, i, type, down, across);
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
