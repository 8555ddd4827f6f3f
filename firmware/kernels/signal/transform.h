/* A real Fourier transform that rounds as TFLite Micro's does, in int16, int32 or float. */
#ifndef MCU_SIGNAL_TRANSFORM_H
#define MCU_SIGNAL_TRANSFORM_H

#include "../element.h"

/* A complex value. The type, a constant, says which pair of members is in use. */
typedef struct {
    int32_t re, im;
    float float_re, float_im;
} mcu_point_t;

MCU_INLINE mcu_point_t mcu_whole_point(int64_t re, int64_t im)
{
    return (mcu_point_t){(int32_t)re, (int32_t)im, 0.0f, 0.0f};
}

MCU_INLINE mcu_point_t mcu_float_point(float re, float im)
{
    return (mcu_point_t){0, 0, re, im};
}

/* From elements `re` and `im` of an array. A negative index stands for a zero. */
MCU_INLINE mcu_point_t mcu_point_of(const void *array, int32_t re, int32_t im, mcu_dtype_t type)
{
    if (type == MCU_DTYPE_FLOAT32) {
        const float *floats = array;
        return mcu_float_point(re < 0 ? 0.0f : floats[re], im < 0 ? 0.0f : floats[im]);
    }
    return mcu_whole_point(re < 0 ? 0 : mcu_load(array, re, type),
                           im < 0 ? 0 : mcu_load(array, im, type));
}

MCU_INLINE mcu_point_t mcu_point_at(const void *array, int32_t index, mcu_dtype_t type)
{
    if (type == MCU_DTYPE_FLOAT32) {
        const float *floats = array;
        return mcu_float_point(floats[2 * index], floats[2 * index + 1]);
    }
    return mcu_whole_point(mcu_load(array, 2 * index, type), mcu_load(array, 2 * index + 1, type));
}

MCU_INLINE void mcu_point_put(void *array, int32_t index, mcu_point_t a, mcu_dtype_t type)
{
    if (type == MCU_DTYPE_FLOAT32) {
        ((float *)array)[2 * index] = a.float_re;
        ((float *)array)[2 * index + 1] = a.float_im;
    } else {
        mcu_store(array, 2 * index, type, a.re);
        mcu_store(array, 2 * index + 1, type, a.im);
    }
}

MCU_INLINE mcu_point_t mcu_point_add(mcu_point_t a, mcu_point_t b, mcu_dtype_t type)
{
    return type == MCU_DTYPE_FLOAT32
               ? mcu_float_point(a.float_re + b.float_re, a.float_im + b.float_im)
               : mcu_whole_point((int64_t)a.re + b.re, (int64_t)a.im + b.im);
}

MCU_INLINE mcu_point_t mcu_point_sub(mcu_point_t a, mcu_point_t b, mcu_dtype_t type)
{
    return type == MCU_DTYPE_FLOAT32
               ? mcu_float_point(a.float_re - b.float_re, a.float_im - b.float_im)
               : mcu_whole_point((int64_t)a.re - b.re, (int64_t)a.im - b.im);
}

MCU_INLINE mcu_point_t mcu_point_conjugate(mcu_point_t a, mcu_dtype_t type)
{
    return type == MCU_DTYPE_FLOAT32 ? mcu_float_point(a.float_re, -a.float_im)
                                     : mcu_whole_point(a.re, -(int64_t)a.im);
}

MCU_INLINE mcu_point_t mcu_point_swapped(mcu_point_t a)
{
    return (mcu_point_t){a.im, a.re, a.float_im, a.float_re};
}

MCU_INLINE mcu_point_t mcu_point_half(mcu_point_t a, mcu_dtype_t type)
{
    return type == MCU_DTYPE_FLOAT32 ? mcu_float_point(0.5f * a.float_re, 0.5f * a.float_im)
                                     : mcu_whole_point(a.re >> 1, a.im >> 1);
}

/* a * b + c * d, where all bits but the sign are fraction. It rounds once, and wraps. */
MCU_INLINE int32_t mcu_fraction_dot(int32_t a, int32_t b, int32_t c, int32_t d, mcu_dtype_t type)
{
    if (type == MCU_DTYPE_INT16) {
        return (int16_t)(((int16_t)a * b + (int16_t)c * d + (1 << 14)) >> 15);
    }
    return (int32_t)(((int64_t)a * b + (int64_t)c * d + (1 << 30)) >> 31);
}

MCU_INLINE mcu_point_t mcu_point_mul(mcu_point_t a, mcu_point_t root, mcu_dtype_t type)
{
    if (type == MCU_DTYPE_FLOAT32) {
        return mcu_float_point(a.float_re * root.float_re - a.float_im * root.float_im,
                               a.float_re * root.float_im + a.float_im * root.float_re);
    }
    return mcu_whole_point(mcu_fraction_dot(a.re, root.re, a.im, -root.im, type),
                           mcu_fraction_dot(a.re, root.im, a.im, root.re, type));
}

/* Integers are divided, so that a sum of `parts` of them stays in range. */
MCU_INLINE mcu_point_t mcu_point_share(mcu_point_t a, int32_t parts, mcu_dtype_t type)
{
    const int32_t factor = (type == MCU_DTYPE_INT16 ? INT16_MAX : INT32_MAX) / parts;

    return type == MCU_DTYPE_FLOAT32 ? a
                                     : mcu_whole_point(mcu_fraction_dot(a.re, factor, 0, 0, type),
                                                       mcu_fraction_dot(a.im, factor, 0, 0, type));
}

MCU_INLINE mcu_point_t mcu_butterfly_term(const void *values, int32_t index, const void *roots,
                                          int32_t power, int32_t radix, mcu_dtype_t type)
{
    return mcu_point_mul(mcu_point_share(mcu_point_at(values, index, type), radix, type),
                         mcu_point_at(roots, power, type), type);
}

/* Joins transforms of one point in pairs. */
MCU_INLINE void mcu_signal_radix_2(void *values, int32_t points, const void *roots,
                                   mcu_dtype_t type)
{
    for (int32_t at = 0; at < points; at += 2) {
        const mcu_point_t a = mcu_point_share(mcu_point_at(values, at, type), 2, type);
        const mcu_point_t b = mcu_butterfly_term(values, at + 1, roots, 0, 2, type);

        mcu_point_put(values, at, mcu_point_add(a, b, type), type);
        mcu_point_put(values, at + 1, mcu_point_sub(a, b, type), type);
    }
}

/* Joins transforms of `span` points in fours. */
MCU_INLINE void mcu_signal_radix_4(void *values, int32_t points, int32_t span, const void *roots,
                                   mcu_dtype_t type)
{
    const int32_t turn = points / (4 * span);

    for (int32_t k = 0, power = 0; k < span; k++, power += turn) {
        for (int32_t at = k; at < points; at += 4 * span) {
            const mcu_point_t a = mcu_point_share(mcu_point_at(values, at, type), 4, type);
            const mcu_point_t b = mcu_butterfly_term(values, at + span, roots, power, 4, type);
            const mcu_point_t c =
                mcu_butterfly_term(values, at + 2 * span, roots, 2 * power, 4, type);
            const mcu_point_t d =
                mcu_butterfly_term(values, at + 3 * span, roots, 3 * power, 4, type);
            const mcu_point_t even = mcu_point_add(a, c, type), odd = mcu_point_add(b, d, type);
            const mcu_point_t rest = mcu_point_sub(a, c, type);
            const mcu_point_t turned =
                mcu_point_conjugate(mcu_point_swapped(mcu_point_sub(b, d, type)), type);

            mcu_point_put(values, at, mcu_point_add(even, odd, type), type);
            mcu_point_put(values, at + span, mcu_point_add(rest, turned, type), type);
            mcu_point_put(values, at + 2 * span, mcu_point_sub(even, odd, type), type);
            mcu_point_put(values, at + 3 * span, mcu_point_sub(rest, turned, type), type);
        }
    }
}

/* From the transform of the samples in pairs to that of the samples, which has one more point. */
MCU_INLINE void mcu_signal_split(void *values, int32_t points, const void *roots, mcu_dtype_t type)
{
    const mcu_point_t re = mcu_point_share(mcu_point_of(values, 0, -1, type), 2, type);
    const mcu_point_t im = mcu_point_share(mcu_point_of(values, 1, -1, type), 2, type);

    mcu_point_put(values, 0, mcu_point_add(re, im, type), type);
    mcu_point_put(values, points, mcu_point_sub(re, im, type), type);
    for (int32_t k = 1; k <= points / 2; k++) {
        const mcu_point_t a = mcu_point_share(mcu_point_at(values, k, type), 2, type);
        const mcu_point_t b = mcu_point_share(
            mcu_point_conjugate(mcu_point_at(values, points - k, type), type), 2, type);
        const mcu_point_t even = mcu_point_add(a, b, type);
        const mcu_point_t odd =
            mcu_point_mul(mcu_point_sub(a, b, type), mcu_point_at(roots, k - 1, type), type);
        const mcu_point_t mirrored = mcu_point_conjugate(mcu_point_sub(even, odd, type), type);

        mcu_point_put(values, k, mcu_point_half(mcu_point_add(even, odd, type), type), type);
        mcu_point_put(values, points - k, mcu_point_half(mirrored, type), type);
    }
}

/* Transforms `size` samples, and zeros after them. */
MCU_INLINE void mcu_signal_transform(const mcu_signal_fft_t *fft, const mcu_context_t *context,
                                     const void *samples, int32_t size, void *bins,
                                     mcu_dtype_t type)
{
    const void *roots = mcu_input(context, fft->roots);
    const int32_t points = fft->points;

    for (int32_t i = 0; i < points; i++) {
        const int32_t at = 2 * fft->order[i];
        const int32_t re = at < size ? at : -1, im = at + 1 < size ? at + 1 : -1;

        mcu_point_put(bins, i, mcu_point_of(samples, re, im, type), type);
    }
    if (fft->first_radix == 2) {
        mcu_signal_radix_2(bins, points, roots, type);
    }
    for (int32_t span = fft->first_radix == 2 ? 2 : 1; span < points; span *= 4) {
        mcu_signal_radix_4(bins, points, span, roots, type);
    }
    mcu_signal_split(bins, points, mcu_input(context, fft->split_roots), type);
}

#endif
