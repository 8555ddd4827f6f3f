/* Each arithmetic operation on two scalars. The operation is a constant, so the switches fold. */
#ifndef MCU_BINARY_OPERATIONS_H
#define MCU_BINARY_OPERATIONS_H

#include "power.h"

MCU_INLINE bool mcu_divides(mcu_arithmetic_t operation)
{
    return operation == MCU_ARITHMETIC_DIV || operation == MCU_ARITHMETIC_FLOOR_DIV ||
           operation == MCU_ARITHMETIC_FLOOR_MOD;
}

/* In float, a quotient just short of a whole number would round up to it. */
MCU_HELPER float mcu_floor_quotient(float a, float b)
{
    const double quotient = (double)a / (double)b;
    const float whole = mcu_floor((float)quotient);
    /* Beyond 2^24 every float is whole, and the nearest one is the answer. */
    const bool is_small = mcu_fabs(whole) <= 16777216.0f;
    return is_small && (double)whole > quotient ? whole - 1.0f : whole;
}

/* The remainder with the sign of b, by long division, in which no subtraction rounds. */
MCU_HELPER float mcu_floor_remainder(float a, float b)
{
    const float divisor = mcu_fabs(b);
    float rest = mcu_fabs(a), step = divisor;

    if (!(rest <= FLT_MAX && divisor > 0.0f)) {
        return MCU_NAN;
    }
    while (step + step <= rest) {
        step += step;
    }
    for (; rest >= divisor; step *= 0.5f) {
        rest -= rest >= step ? step : 0.0f;
    }
    rest = mcu_copysign(rest, a);
    return rest != 0.0f && (a < 0.0f) != (b < 0.0f) ? rest + b : rest;
}

MCU_INLINE float mcu_on_floats(mcu_arithmetic_t operation, float a, float b)
{
    switch (operation) {
    case MCU_ARITHMETIC_ADD:
        return a + b;
    case MCU_ARITHMETIC_SUB:
        return a - b;
    case MCU_ARITHMETIC_MUL:
        return a * b;
    case MCU_ARITHMETIC_DIV:
        return a / b;
    case MCU_ARITHMETIC_FLOOR_DIV:
        return mcu_floor_quotient(a, b);
    case MCU_ARITHMETIC_FLOOR_MOD:
        return mcu_floor_remainder(a, b);
    case MCU_ARITHMETIC_SQUARED_DIFFERENCE:
        return (a - b) * (a - b);
    case MCU_ARITHMETIC_MAXIMUM:
        return a > b ? a : b;
    case MCU_ARITHMETIC_MINIMUM:
        return a < b ? a : b;
    case MCU_ARITHMETIC_POW:
        return mcu_power(a, b);
    default:
        MCU_ASSERT(operation == MCU_ARITHMETIC_PRELU);
        return a >= 0.0f ? a : a * b;
    }
}

/* Only int64 pays for a 64-bit division. */
MCU_INLINE int64_t mcu_divide_integers(mcu_arithmetic_t operation, mcu_dtype_t type, int64_t a,
                                       int64_t b)
{
    MCU_ASSERT(b != 0);
    if (b == -1) { /* the least integer has no negation, and `/` may trap on it */
        return operation == MCU_ARITHMETIC_FLOOR_MOD ? 0 : (int64_t)(0 - (uint64_t)a);
    }
    const int64_t quotient = type == MCU_DTYPE_INT64 ? a / b : (int32_t)a / (int32_t)b;
    const int64_t rest = a - quotient * b;
    const bool rounded_up = rest != 0 && (rest < 0) != (b < 0);

    if (operation == MCU_ARITHMETIC_FLOOR_MOD) {
        return rounded_up ? rest + b : rest;
    }
    return quotient - (operation == MCU_ARITHMETIC_FLOOR_DIV && rounded_up);
}

/* Results wrap. */
MCU_INLINE int64_t mcu_on_integers(mcu_arithmetic_t operation, mcu_dtype_t type, int64_t a,
                                   int64_t b)
{
    const uint64_t x = (uint64_t)a, y = (uint64_t)b;

    switch (operation) {
    case MCU_ARITHMETIC_ADD:
        return (int64_t)(x + y);
    case MCU_ARITHMETIC_SUB:
        return (int64_t)(x - y);
    case MCU_ARITHMETIC_MUL:
        return (int64_t)(x * y);
    case MCU_ARITHMETIC_SQUARED_DIFFERENCE:
        return (int64_t)((x - y) * (x - y));
    case MCU_ARITHMETIC_MAXIMUM:
        return a > b ? a : b;
    case MCU_ARITHMETIC_MINIMUM:
        return a < b ? a : b;
    case MCU_ARITHMETIC_PRELU:
        return a >= 0 ? a : (int64_t)(x * y);
    case MCU_ARITHMETIC_POW:
        MCU_ASSERT(type == MCU_DTYPE_INT32 && b >= 0);
        return (int32_t)mcu_integer_power((uint32_t)a, (uint32_t)b);
    default:
        return mcu_divide_integers(operation, type, a, b);
    }
}

#endif
