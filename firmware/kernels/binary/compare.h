/* Comparisons. The relation is a constant, so each kernel keeps only the tests that it needs. */
#ifndef MCU_BINARY_COMPARE_H
#define MCU_BINARY_COMPARE_H

#include "operands.h"
#include "pair.h"

/* With NaN, none of the three is true. */
MCU_INLINE bool mcu_holds(mcu_relation_t relation, bool less, bool equal, bool greater)
{
    switch (relation) {
    case MCU_RELATION_EQUAL:
        return equal;
    case MCU_RELATION_NOT_EQUAL:
        return !equal;
    case MCU_RELATION_LESS:
        return less;
    case MCU_RELATION_LESS_EQUAL:
        return less || equal;
    case MCU_RELATION_GREATER:
        return greater;
    default:
        MCU_ASSERT(relation == MCU_RELATION_GREATER_EQUAL);
        return greater || equal;
    }
}

MCU_INLINE bool mcu_holds_of_floats(mcu_relation_t relation, float a, float b)
{
    return mcu_holds(relation, (a < b), (a == b), (a > b));
}

MCU_INLINE bool mcu_holds_of_integers(mcu_relation_t relation, int64_t a, int64_t b)
{
    return mcu_holds(relation, (a < b), (a == b), (a > b));
}

MCU_INLINE mcu_status_t mcu_compare(const mcu_compare_t *p, mcu_context_t *context,
                                    mcu_dtype_t type, mcu_relation_t relation)
{
    const void *left = mcu_input(context, p->left), *right = mcu_input(context, p->right);
    uint8_t *output = mcu_output(context, p->output);

    for (mcu_pair_t at = mcu_pairs(); mcu_next_pair(&at, &p->walk);) {
        if (type == MCU_DTYPE_FLOAT32) {
            const float a = ((const float *)left)[at.left], b = ((const float *)right)[at.right];
            output[at.output] = mcu_holds_of_floats(relation, a, b);
        } else {
            const int64_t a = mcu_load_int64(left, at.left, type);
            const int64_t b = mcu_load_int64(right, at.right, type);
            output[at.output] = mcu_holds_of_integers(relation, a, b);
        }
    }
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_compare_fixed(const mcu_compare_fixed_t *p, mcu_context_t *context,
                                          mcu_dtype_t type, mcu_relation_t relation)
{
    const void *left = mcu_input(context, p->left), *right = mcu_input(context, p->right);
    uint8_t *output = mcu_output(context, p->output);

    for (mcu_pair_t at = mcu_pairs(); mcu_next_pair(&at, &p->walk);) {
        const int32_t a = mcu_load_term(left, at.left, type, p->left_term);
        const int32_t b = mcu_load_term(right, at.right, type, p->right_term);
        output[at.output] = mcu_holds_of_integers(relation, a, b);
    }
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_compare_real(const mcu_compare_real_t *p, mcu_context_t *context,
                                         mcu_dtype_t left_type, mcu_dtype_t right_type,
                                         mcu_relation_t relation)
{
    const void *left = mcu_input(context, p->left), *right = mcu_input(context, p->right);
    uint8_t *output = mcu_output(context, p->output);

    for (mcu_pair_t at = mcu_pairs(); mcu_next_pair(&at, &p->walk);) {
        const float a = mcu_load_real(left, at.left, left_type, p->left_quant);
        const float b = mcu_load_real(right, at.right, right_type, p->right_quant);
        output[at.output] = mcu_holds_of_floats(relation, a, b);
    }
    return MCU_STATUS_OK;
}

#endif
