/* A function from int16 to int16, as 512 equal straight pieces. */
#ifndef MCU_INTERPOLATION_H
#define MCU_INTERPOLATION_H

#include "element.h"

/* `table` has 513 entries. A rise of more than int16 holds wraps, as it does in the reference. */
MCU_INLINE int32_t mcu_interpolate(const int16_t *table, int32_t value)
{
    MCU_ASSERT(value >= INT16_MIN && value <= INT16_MAX);
    const int16_t *piece = &table[256 + (value >> 7)];
    const int32_t rise = (int16_t)(piece[1] - piece[0]);
    return (int16_t)(piece[0] + ((rise * (value & 127) + 64) >> 7));
}

#endif
