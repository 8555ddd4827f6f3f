/* Pools with a small window, whose taps are written out. Pixels that meet padding take the plain
 * kernel's way. */
#ifndef MCU_PORTABLE_POOL_H
#define MCU_PORTABLE_POOL_H

#include "../pool.h"

/* All constants. */
typedef struct {
    mcu_dtype_t type;
    bool is_max;
    bool is_clamped;
    int32_t height, width; /* up to 4 each */
    int32_t channels;
    int32_t stride;
    int32_t first_inner, end_inner; /* the output columns that meet no padding */
    bool is_padded;
} mcu_pool_shape_t;

/* The total is `real` or `whole`, and the other is never used. */
typedef struct {
    float real;
    int32_t whole;
} mcu_pool_total_t;

/* With `as_bits`, floats are folded as the integers that their bits are. */
MCU_UNROLLED void mcu_small_tap(mcu_pool_total_t *total, const uint8_t *line, int32_t x,
                                const mcu_pool_shape_t *k, bool as_bits)
{
    if (x >= k->width) {
        return;
    }
    if (k->type != MCU_DTYPE_FLOAT32) {
        total->whole = mcu_fold(total->whole, mcu_load(line, x * k->channels, k->type), k->is_max);
        return;
    }
    const float value = ((const float *)(const void *)line)[x * k->channels];
    if (as_bits) {
        total->whole = mcu_max(total->whole, (int32_t)mcu_bits_of_float(value));
    } else {
        total->real =
            mcu_fold_float(total->real, value, k->is_max ? MCU_POOLING_MAX : MCU_POOLING_AVERAGE);
    }
}

MCU_INLINE void mcu_small_line(mcu_pool_total_t *total, const uint8_t *const *lines, int32_t y,
                               const mcu_pool_shape_t *k, bool as_bits)
{
    if (y < k->height) {
        mcu_small_tap(total, lines[y], 0, k, as_bits);
        mcu_small_tap(total, lines[y], 1, k, as_bits);
        mcu_small_tap(total, lines[y], 2, k, as_bits);
        mcu_small_tap(total, lines[y], 3, k, as_bits);
    }
}

MCU_UNROLLED mcu_pool_total_t mcu_small_total(const uint8_t *const *lines, float real,
                                              int32_t whole, const mcu_pool_shape_t *k,
                                              bool as_bits)
{
    mcu_pool_total_t total = {real, whole};
    mcu_small_line(&total, lines, 0, k, as_bits);
    mcu_small_line(&total, lines, 1, k, as_bits);
    mcu_small_line(&total, lines, 2, k, as_bits);
    mcu_small_line(&total, lines, 3, k, as_bits);
    return total;
}

MCU_INLINE float mcu_small_float(const uint8_t *const *lines, mcu_float_range_t range,
                                 const mcu_pool_shape_t *k)
{
    if (!k->is_max) {
        const float sum = mcu_small_total(lines, 0.0f, 0, k, false).real;
        return mcu_clamp_float(sum / (float)(k->height * k->width), range);
    }
    /* From zero up, floats are in the order of their bits. Any other result takes a second look. */
    const int32_t low = (int32_t)mcu_bits_of_float(range.low);
    const uint32_t bits = (uint32_t)mcu_small_total(lines, 0.0f, low, k, true).whole;
    if (MCU_RARELY(bits > mcu_bits_of_float(range.high))) {
        return mcu_clamp_float(mcu_small_total(lines, -FLT_MAX, 0, k, false).real, range);
    }
    return mcu_float_from_bits(bits);
}

MCU_INLINE int32_t mcu_small_integer(const uint8_t *const *lines, mcu_range_t range,
                                     const mcu_pool_shape_t *k)
{
    const int32_t count = k->height * k->width;
    int32_t result = mcu_small_total(lines, 0.0f, k->is_max ? INT32_MIN : 0, k, false).whole;

    if (!k->is_max) {
        /* Lifted above zero, where division rounds down. A negative half must round down too. */
        const int32_t lifted = result + count / 2 - (count % 2 == 0 && result < 0) + 65536 * count;
        result = (int32_t)((uint32_t)lifted / (uint32_t)count) - 65536;
    }
    return k->is_clamped ? mcu_clamp(result, range) : result;
}

MCU_INLINE void mcu_move_lines(const uint8_t **lines, int32_t bytes, int32_t height)
{
    lines[0] += bytes;
    lines[1] += height > 1 ? bytes : 0;
    lines[2] += height > 2 ? bytes : 0;
    lines[3] += height > 3 ? bytes : 0;
}

/* Makes the pixels of a row that meet no padding. `at` is the first. */
MCU_INLINE void mcu_small_pixels(const mcu_window_t *window, const mcu_pixel_t *at,
                                 const uint8_t *input, uint8_t *output, mcu_range_t range,
                                 mcu_float_range_t float_range, const mcu_pool_shape_t *k)
{
    const int32_t bytes = k->type == MCU_DTYPE_FLOAT32 ? 4 : mcu_lane_bytes(k->type);
    const int32_t pixel_bytes = k->channels * bytes;
    const mcu_tap_box_t box = mcu_tap_box(window, at);
    const int32_t second = k->height > 1 ? mcu_next_line(&box, box.start) : 0;
    const int32_t third = k->height > 2 ? mcu_next_line(&box, second) : 0;
    const int32_t fourth = k->height > 3 ? mcu_next_line(&box, third) : 0;
    const uint8_t *lines[4] = {input + box.start * bytes, input + second * bytes,
                               input + third * bytes, input + fourth * bytes};

    output += at->output * bytes;
    for (int32_t left = k->end_inner - k->first_inner;;) {
        const uint8_t *const end = output + pixel_bytes;
        do {
            if (k->type == MCU_DTYPE_FLOAT32) {
                *(float *)(void *)output = mcu_small_float(lines, float_range, k);
            } else {
                mcu_store(output, 0, k->type, mcu_small_integer(lines, range, k));
            }
            mcu_move_lines(lines, bytes, k->height);
            output += bytes;
        } while (output != end);
        if (--left == 0) {
            return;
        }
        mcu_move_lines(lines, (k->stride - 1) * pixel_bytes, k->height);
    }
}

/* One of `whole` and `real` is the kernel, and the other is null. */
MCU_UNROLLED void mcu_small_pool(const mcu_pool_t *whole, const mcu_pool_float_t *real,
                                 const mcu_context_t *context, const mcu_pool_shape_t *k)
{
    const bool is_float = k->type == MCU_DTYPE_FLOAT32;
    const mcu_window_t *window = is_float ? &real->window : &whole->window;
    const void *input = mcu_input(context, is_float ? real->input : whole->input);
    void *output = mcu_output(context, is_float ? real->output : whole->output);
    const mcu_range_t range = is_float ? (mcu_range_t){0, 0} : whole->range;
    const mcu_float_range_t float_range = is_float ? real->range : (mcu_float_range_t){0.0f, 0.0f};
    const int32_t end_row = mcu_end_row(window, context);
    mcu_pixel_t at;

    for (at.row = context->first_row; at.row < end_row; at.row++) {
        const int32_t first_output = mcu_output_row(window, at.row);
        at.rows = mcu_row_span(window, at.row);
        at.column = 0;
        do {
            at.output = first_output + at.column * k->channels;
            at.columns =
                k->is_padded ? mcu_span(&window->x, at.column) : (mcu_span_t){0, 0, k->width};
            if (!k->is_padded ||
                (at.column == k->first_inner && at.rows.end - at.rows.first == k->height)) {
                mcu_small_pixels(window, &at, input, output, range, float_range, k);
                at.column = k->end_inner - 1;
            } else if (is_float) {
                mcu_pool_float_pixel(real, &at, input, output,
                                     k->is_max ? MCU_POOLING_MAX : MCU_POOLING_AVERAGE);
            } else {
                mcu_pool_pixel(whole, &at, input, output, k->type, k->is_max);
            }
        } while (k->is_padded && ++at.column < window->x.output);
    }
}

MCU_INLINE mcu_status_t mcu_pool_portable(const mcu_pool_portable_t *p, mcu_context_t *context,
                                          int32_t height, int32_t width, int32_t channels,
                                          int32_t stride, int32_t first_inner, int32_t end_inner,
                                          bool is_padded, mcu_dtype_t type, mcu_pooling_t pooling,
                                          bool is_clamped)
{
    const mcu_pool_shape_t k = {type,       pooling == MCU_POOLING_MAX,
                                is_clamped, height,
                                width,      channels,
                                stride,     first_inner,
                                end_inner,  is_padded};
    mcu_small_pool(&p->kernel, NULL, context, &k);
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_pool_float_portable(const mcu_pool_float_portable_t *p,
                                                mcu_context_t *context, int32_t height,
                                                int32_t width, int32_t channels, int32_t stride,
                                                int32_t first_inner, int32_t end_inner,
                                                bool is_padded, mcu_dtype_t type,
                                                mcu_pooling_t pooling)
{
    const mcu_pool_shape_t k = {type,      pooling == MCU_POOLING_MAX,
                                true,      height,
                                width,     channels,
                                stride,    first_inner,
                                end_inner, is_padded};
    mcu_small_pool(NULL, &p->kernel, context, &k);
    return MCU_STATUS_OK;
}

#endif
