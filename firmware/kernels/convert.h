/* Conversions between types. */
#ifndef MCU_CONVERT_H
#define MCU_CONVERT_H

#include "elementary.h"
#include "int64.h"

/* Rounds towards zero and saturates. NaN gives zero. */
MCU_INLINE int32_t mcu_int32_of_float(float x, int32_t least, int32_t greatest)
{
    return x >= (float)greatest ? greatest : x > (float)least ? (int32_t)x : x < 0.0f ? least : 0;
}

/* The same, in two halves, since compilers convert to 64 bits by way of double. */
MCU_INLINE int64_t mcu_int64_of_float(float x)
{
    const float size = x < 0.0f ? -x : x;
    if (!(size < 0x1p63f)) {
        return x > 0.0f ? INT64_MAX : x < 0.0f ? INT64_MIN : 0;
    }
    const uint32_t high = (uint32_t)(size * 0x1p-32f);
    const int64_t whole = (int64_t)high << 32 | (uint32_t)(size - (float)high * 0x1p32f);
    return x < 0.0f ? -whole : whole;
}

MCU_INLINE int64_t mcu_integer_of_float(float x, mcu_dtype_t type)
{
    switch (type) {
    case MCU_DTYPE_BOOL:
        return x != 0.0f;
    case MCU_DTYPE_INT8:
        return mcu_int32_of_float(x, INT8_MIN, INT8_MAX);
    case MCU_DTYPE_UINT8:
        return mcu_int32_of_float(x, 0, UINT8_MAX);
    case MCU_DTYPE_INT16:
        return mcu_int32_of_float(x, INT16_MIN, INT16_MAX);
    case MCU_DTYPE_INT32:
        return mcu_int32_of_float(x, INT32_MIN, INT32_MAX);
    case MCU_DTYPE_UINT32:
        return x >= 0x1p32f ? UINT32_MAX : x > 0.0f ? (uint32_t)x : 0;
    default:
        MCU_ASSERT(type == MCU_DTYPE_INT64);
        return mcu_int64_of_float(x);
    }
}

MCU_INLINE float mcu_element_as_float(const void *array, int32_t index, mcu_dtype_t type)
{
    switch (type) {
    case MCU_DTYPE_FLOAT32:
        return ((const float *)array)[index];
    case MCU_DTYPE_FLOAT16:
        return mcu_float_of_half(((const uint16_t *)array)[index]);
    case MCU_DTYPE_INT64:
        return (float)((const int64_t *)array)[index];
    case MCU_DTYPE_UINT32:
        return (float)((const uint32_t *)array)[index];
    default:
        return (float)mcu_load(array, index, type);
    }
}

MCU_INLINE mcu_status_t mcu_cast(const mcu_cast_t *p, mcu_context_t *context, mcu_dtype_t from,
                                 mcu_dtype_t to)
{
    const void *input = mcu_input(context, p->input);
    void *output = mcu_output(context, p->output);

    for (int32_t i = 0, count = p->count; i < count; i++) {
        if (to == MCU_DTYPE_FLOAT32) {
            ((float *)output)[i] = mcu_element_as_float(input, i, from);
        } else if (from == MCU_DTYPE_FLOAT32) {
            mcu_store_int64(output, i, to, mcu_integer_of_float(((const float *)input)[i], to));
        } else {
            const int64_t value = mcu_load_int64(input, i, from);
            mcu_store_int64(output, i, to, to == MCU_DTYPE_BOOL ? value != 0 : value);
        }
    }
    return MCU_STATUS_OK;
}

/* As it is defined, with a division. */
MCU_HELPER int32_t mcu_quantize_one(float x, const mcu_quantize_t *p)
{
    const int32_t least = p->range.low - p->zero_point, greatest = p->range.high - p->zero_point;
    /* Whole half steps, and from them the nearest step, with halves away from zero. */
    const int32_t halves = mcu_int32_of_float(x / p->scale * 2, 2 * least, 2 * greatest);
    return halves - halves / 2 + p->zero_point;
}

/* A product with the reciprocal is within 3 * 2^-24 of the quotient, relative to its size. That is
 * under half of the last bit in a fixed-point number of 21 bits, so the two round alike unless this
 * number is a tie. Only ties, and inputs that saturate or are NaN, are left to the division. */
typedef struct {
    float inverse;
    float rounder; /* adding it leaves the fixed-point number in a float's low bits */
    uint32_t base; /* the bits of that float for the number 0 */
    uint32_t end;
    int32_t low;
} mcu_quick_quantize_t;

MCU_INLINE int32_t mcu_quantize_quickly(float x, const mcu_quantize_t *p, mcu_quick_quantize_t k,
                                        int32_t fraction_bits)
{
    const uint32_t fixed = mcu_bits_of_float(x * k.inverse + k.rounder) - k.base;
    if (MCU_RARELY(fixed >= k.end) || MCU_RARELY(fixed << (32 - fraction_bits) == 0)) {
        return mcu_quantize_one(x, p);
    }
    return k.low + (int32_t)(fixed >> fraction_bits);
}

MCU_INLINE mcu_status_t mcu_quantize(const mcu_quantize_t *p, mcu_context_t *context,
                                     mcu_dtype_t from, mcu_dtype_t to)
{
    MCU_ASSERT(from == MCU_DTYPE_FLOAT32 && to != MCU_DTYPE_INT32);
    const float *input = mcu_input(context, p->input);
    uint8_t *output = mcu_output(context, p->output);
    const int32_t bytes = to == MCU_DTYPE_INT16 ? 2 : 1, fraction_bits = 21 - 8 * bytes;
    const float origin = (float)(INT32_C(3) << (22 - fraction_bits));
    const mcu_quick_quantize_t k = {
        1.0f / p->scale, origin + (float)(p->zero_point - p->range.low) + 0.5f,
        mcu_bits_of_float(origin), (uint32_t)(p->range.high - p->range.low + 1) << fraction_bits,
        p->range.low};
    int32_t left = p->count;

    for (; left >= 4; left -= 4, input += 4, output += 4 * bytes) {
        const float a = input[0], b = input[1], c = input[2], d = input[3];
        mcu_store(output, 0, to, mcu_quantize_quickly(a, p, k, fraction_bits));
        mcu_store(output, 1, to, mcu_quantize_quickly(b, p, k, fraction_bits));
        mcu_store(output, 2, to, mcu_quantize_quickly(c, p, k, fraction_bits));
        mcu_store(output, 3, to, mcu_quantize_quickly(d, p, k, fraction_bits));
    }
    for (int32_t i = 0; i < left; i++) {
        mcu_store(output, i, to, mcu_quantize_quickly(input[i], p, k, fraction_bits));
    }
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_dequantize(const mcu_dequantize_t *p, mcu_context_t *context,
                                       mcu_dtype_t from, mcu_dtype_t to)
{
    MCU_ASSERT(to == MCU_DTYPE_FLOAT32);
    const void *input = mcu_input(context, p->input);
    float *output = mcu_output(context, p->output);

    for (int32_t i = 0, channel = 0; i < p->count;) {
        const float scale = p->scales[channel];
        const uint32_t zero_point = (uint32_t)p->zero_points[channel];
        for (const int32_t end = i + p->run; i < end; i++) {
            output[i] = scale * (float)(int32_t)((uint32_t)mcu_load(input, i, from) - zero_point);
        }
        channel = channel + 1 < p->channels ? channel + 1 : 0;
    }
    return MCU_STATUS_OK;
}

#endif
