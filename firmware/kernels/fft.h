/* The discrete Fourier transform, of any length, in Stockham's form, which needs no reordering.
 *
 * The simulator does the same operations in the same order, so the two agree in every bit.
 */
#ifndef MCU_FFT_H
#define MCU_FFT_H

#include "../runtime/interpreter.h"

typedef struct {
    float re;
    float im;
} mcu_complex_t;

MCU_INLINE mcu_complex_t mcu_complex_add(mcu_complex_t a, mcu_complex_t b)
{
    return (mcu_complex_t){a.re + b.re, a.im + b.im};
}

MCU_INLINE mcu_complex_t mcu_complex_sub(mcu_complex_t a, mcu_complex_t b)
{
    return (mcu_complex_t){a.re - b.re, a.im - b.im};
}

MCU_INLINE mcu_complex_t mcu_complex_mul(mcu_complex_t a, mcu_complex_t b)
{
    return (mcu_complex_t){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

/* Buffers hold floats, in pairs. */
MCU_INLINE mcu_complex_t mcu_complex_at(const float *values, int32_t index)
{
    return (mcu_complex_t){values[2 * index], values[2 * index + 1]};
}

MCU_INLINE void mcu_complex_put(float *values, int32_t index, mcu_complex_t value)
{
    values[2 * index] = value.re;
    values[2 * index + 1] = value.im;
}

/* One pass over `points` values, which hold `stride` interleaved transforms.
 * `turn` is the distance in `roots` between the roots of unity of order `points`. */
MCU_HELPER void mcu_fft_radix_4(float *to, const float *from, const float *roots, int32_t turn,
                                int32_t points, int32_t stride)
{
    const int32_t part = points / 4;

    for (int32_t first = 0; first < part; first += stride, to += 6 * stride) {
        const mcu_complex_t w1 = mcu_complex_at(roots, first * turn);
        const mcu_complex_t w2 = mcu_complex_at(roots, 2 * first * turn);
        const mcu_complex_t w3 = mcu_complex_at(roots, 3 * first * turn);

        for (const float *const end = from + 2 * stride; from != end; from += 2, to += 2) {
            const mcu_complex_t a = mcu_complex_at(from, 0), b = mcu_complex_at(from, part);
            const mcu_complex_t c = mcu_complex_at(from, 2 * part),
                                d = mcu_complex_at(from, 3 * part);
            const mcu_complex_t even = mcu_complex_add(a, c), odd = mcu_complex_add(b, d);
            const mcu_complex_t rest = mcu_complex_sub(a, c), turned = {b.im - d.im, d.re - b.re};

            mcu_complex_put(to, 0, mcu_complex_add(even, odd));
            mcu_complex_put(to, stride, mcu_complex_mul(mcu_complex_add(rest, turned), w1));
            mcu_complex_put(to, 2 * stride, mcu_complex_mul(mcu_complex_sub(even, odd), w2));
            mcu_complex_put(to, 3 * stride, mcu_complex_mul(mcu_complex_sub(rest, turned), w3));
        }
    }
}

/* The same for any radix, with each small transform summed directly. */
MCU_HELPER void mcu_fft_radix_any(float *to, const float *from, const float *roots, int32_t turn,
                                  int32_t points, int32_t stride, int32_t radix)
{
    const int32_t part = points / radix;

    for (int32_t first = 0; first < part; first += stride) {
        for (int32_t k = 0; k < radix; k++) {
            const mcu_complex_t twiddle = mcu_complex_at(roots, k * first * turn);

            for (int32_t lane = 0; lane < stride; lane++) {
                mcu_complex_t sum = mcu_complex_at(from, first + lane);

                for (int32_t j = 1, power = k; j < radix; j++) {
                    const mcu_complex_t term = mcu_complex_at(from, j * part + first + lane);
                    sum = mcu_complex_add(
                        sum, mcu_complex_mul(term, mcu_complex_at(roots, power * part * turn)));
                    power += power + k < radix ? k : k - radix;
                }
                mcu_complex_put(to, radix * first + k * stride + lane,
                                mcu_complex_mul(sum, twiddle));
            }
        }
    }
}

/* Transforms `values`, by way of `spare`, and returns whichever of the two has the result. */
MCU_INLINE float *mcu_fft(const mcu_fft_t *fft, float *values, float *spare)
{
    const int32_t points = fft->points, turn = fft->length / points;

    for (int32_t pass = 0, stride = 1; stride < points; stride *= fft->radices[pass++]) {
        float *const result = spare;

        if (fft->radices[pass] == 4) {
            mcu_fft_radix_4(result, values, fft->roots, turn, points, stride);
        } else {
            mcu_fft_radix_any(result, values, fft->roots, turn, points, stride, fft->radices[pass]);
        }
        spare = values;
        values = result;
    }
    return values;
}

/* A real signal of even length goes in as half as many complex values, which this takes apart. */
MCU_INLINE mcu_complex_t mcu_fft_bin(const mcu_fft_t *fft, const float *transformed, int32_t bin)
{
    const int32_t points = fft->points;

    if (points == fft->length) {
        return mcu_complex_at(transformed, bin);
    }
    const mcu_complex_t a = mcu_complex_at(transformed, bin == points ? 0 : bin);
    const mcu_complex_t b = mcu_complex_at(transformed, bin == 0 ? 0 : points - bin);
    const mcu_complex_t even = {a.re + b.re, a.im - b.im}, odd = {a.im + b.im, b.re - a.re};
    const mcu_complex_t sum =
        mcu_complex_add(even, mcu_complex_mul(odd, mcu_complex_at(fft->roots, bin)));

    return (mcu_complex_t){0.5f * sum.re, 0.5f * sum.im};
}

#endif
