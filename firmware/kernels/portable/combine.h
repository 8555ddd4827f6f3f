/* Float arithmetic, four elements at a time.
 *
 * Comparing floats is slow, and the usual activations change little but infinities. So results are
 * only added up as they are stored, and are clamped afterwards if that total is not finite. */
#ifndef MCU_PORTABLE_COMBINE_H
#define MCU_PORTABLE_COMBINE_H

#include "../binary/operations.h"
#include "../walk.h"

typedef struct {
    mcu_arithmetic_t operation;
    mcu_float_clamp_t clamp;
    int32_t left_stride, right_stride;
    mcu_float_range_t range;
    float total;
} mcu_combining_t;

MCU_HELPER void mcu_clamp_floats(float *values, int32_t count, const mcu_float_range_t *range)
{
    for (int32_t i = 0; i < count; i++) {
        values[i] = mcu_clamp_float(values[i], *range);
    }
}

MCU_UNROLLED float mcu_combined(mcu_combining_t *k, float a, float b)
{
    const float result = mcu_on_floats(k->operation, a, b);

    switch (k->clamp) {
    case MCU_FLOAT_CLAMP_NONE:
        return result;
    case MCU_FLOAT_CLAMP_FINITE:
        k->total += result;
        return result;
    case MCU_FLOAT_CLAMP_RELU:
        k->total += result;
        return mcu_rectify(result);
    default:
        return mcu_clamp_float(result, k->range);
    }
}

MCU_INLINE void mcu_combine_run(mcu_combining_t *k, const float *left, const float *right,
                                float *output, int32_t length)
{
    const int32_t l = k->left_stride, r = k->right_stride;
    const float one_left = l ? 0.0f : *left, one_right = r ? 0.0f : *right;
    const float *const fours_end = output + (length & ~3), *const end = output + length;

    for (; output != fours_end; left += 4 * l, right += 4 * r, output += 4) {
        const float a = mcu_combined(k, l ? left[0] : one_left, r ? right[0] : one_right);
        const float b = mcu_combined(k, l ? left[1] : one_left, r ? right[1] : one_right);
        const float c = mcu_combined(k, l ? left[2] : one_left, r ? right[2] : one_right);
        const float d = mcu_combined(k, l ? left[3] : one_left, r ? right[3] : one_right);
        output[0] = a;
        output[1] = b;
        output[2] = c;
        output[3] = d;
    }
    while (output != end) {
        *output++ = mcu_combined(k, l ? *left++ : one_left, r ? *right++ : one_right);
    }
}

MCU_INLINE mcu_status_t mcu_combine_float_portable(const mcu_combine_float_portable_t *p,
                                                   mcu_context_t *context,
                                                   mcu_arithmetic_t operation,
                                                   mcu_float_clamp_t clamp, int32_t loops,
                                                   int32_t left_stride, int32_t right_stride)
{
    const mcu_walk_t *walk = &p->kernel.walk;
    const float *left = mcu_input(context, p->kernel.left);
    const float *right = mcu_input(context, p->kernel.right);
    float *const first = mcu_output(context, p->kernel.output), *output = first;
    const int32_t rank = loops < 3 ? loops : walk->rank, length = walk->length;
    /* Finding a run takes divisions, so step from one to the next along the axis outside them. */
    const int32_t rows = loops > 1 ? walk->table[rank - 2] : 1;
    const int32_t left_pitch = loops > 1 ? walk->table[2 * rank - 2] : 0;
    const int32_t right_pitch = loops > 1 ? walk->table[3 * rank - 2] : 0;
    mcu_combining_t k = {operation, clamp, left_stride, right_stride, p->kernel.range, 0.0f};
    int32_t run = 0;

    do {
        int32_t at_left = mcu_run_start(walk, 0, run), at_right = mcu_run_start(walk, 1, run);
        for (int32_t row = rows; row > 0; row--, output += length) {
            mcu_combine_run(&k, left + at_left, right + at_right, output, length);
            at_left += left_pitch;
            at_right += right_pitch;
        }
    } while (loops > 2 && (run += rows) < walk->runs);
    if (MCU_RARELY(!mcu_is_finite(k.total))) {
        mcu_clamp_floats(first, (int32_t)(output - first), &p->kernel.range);
    }
    return MCU_STATUS_OK;
}

#endif
