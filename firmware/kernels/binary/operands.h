/* Reads and writes the elements of quantised operands. */
#ifndef MCU_BINARY_OPERANDS_H
#define MCU_BINARY_OPERANDS_H

#include "../fixedpoint.h"

MCU_INLINE int32_t mcu_load_term(const void *array, int32_t index, mcu_dtype_t type,
                                 mcu_term_t term)
{
    const int32_t steps = mcu_load(array, index, type) - term.zero_point;
    return mcu_rescale(steps * (INT32_C(1) << term.headroom_bits), term.scale);
}

MCU_INLINE float mcu_load_real(const void *array, int32_t index, mcu_dtype_t type,
                               mcu_quant_params_t quant)
{
    if (type == MCU_DTYPE_FLOAT32) {
        return ((const float *)array)[index];
    }
    return mcu_unfused((float)(mcu_load(array, index, type) - quant.zero_point) * quant.scale);
}

/* Stores the value that lies `steps` from zero. */
MCU_INLINE void mcu_store_steps(void *array, int32_t index, mcu_dtype_t type, int32_t steps,
                                int32_t zero_point, mcu_range_t range)
{
    mcu_store(array, index, type, mcu_clamp(mcu_wrapping_add(steps, zero_point), range));
}

#endif
