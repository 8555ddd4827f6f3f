/* The inner loop of every gradient of a product. */
#ifndef MCU_GRADIENT_SCALED_H
#define MCU_GRADIENT_SCALED_H

#include "../element.h"

MCU_INLINE void mcu_add_scaled(float *total, float factor, const float *terms, int32_t count)
{
    for (int32_t i = 0; i < count; i++) {
        total[i] += factor * terms[i];
    }
}

#endif
