/* Kahan's compensated sum, whose error does not grow with the number of terms. */
#ifndef MCU_FLOAT_SUM_H
#define MCU_FLOAT_SUM_H

#include "element.h"

typedef struct {
    float total;
    float lost; /* to rounding, and added to the next term */
} mcu_float_sum_t;

MCU_INLINE void mcu_accumulate(mcu_float_sum_t *sum, float term)
{
    const float owed = term + sum->lost, total = sum->total + owed;
    /* An infinite total would make the correction NaN. */
    sum->lost = total - total == 0.0f ? owed - (total - sum->total) : 0.0f;
    sum->total = total;
}

#endif
