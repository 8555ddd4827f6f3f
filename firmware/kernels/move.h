/* Moves memory of any type, a word at a time where addresses allow. No access is unaligned. */
#ifndef MCU_MOVE_H
#define MCU_MOVE_H

#include "element.h"

/* One element, whose size is a constant. Both arrays are aligned for it. */
MCU_INLINE void mcu_move(void *to, int32_t to_index, const void *from, int32_t from_index,
                         int32_t element_bytes)
{
    void *target = (uint8_t *)to + to_index * element_bytes;
    const void *source = (const uint8_t *)from + from_index * element_bytes;
    const size_t bytes = (size_t)element_bytes;

    if (bytes % sizeof(mcu_any_word_t) == 0) {
        for (size_t i = 0; i < bytes / sizeof(mcu_any_word_t); i++) {
            ((mcu_any_word_t *)target)[i] = ((const mcu_any_word_t *)source)[i];
        }
    } else if (bytes == sizeof(mcu_any_half_t)) {
        *(mcu_any_half_t *)target = *(const mcu_any_half_t *)source;
    } else {
        MCU_ASSERT(bytes == 1);
        *(uint8_t *)target = *(const uint8_t *)source;
    }
}

/* Moves as many whole units as there are, and returns how many bytes that was. */
MCU_INLINE int32_t mcu_move_units(void *to, const void *from, int32_t bytes, int32_t unit)
{
    const int32_t count = (int32_t)((uint32_t)bytes / (uint32_t)unit);

    for (int32_t i = 0; i < count; i++) {
        mcu_move(to, i, from, i, unit);
    }
    return count * unit;
}

/* The two runs may have any alignment, and must not overlap. */
MCU_HELPER void mcu_move_run(uint8_t *to, const uint8_t *from, int32_t bytes)
{
    const uintptr_t addresses = (uintptr_t)to | (uintptr_t)from;
    int32_t done = 0;

    if (addresses % 4 == 0) {
        done = mcu_move_units(to, from, bytes, 4);
    } else if (addresses % 2 == 0) {
        done = mcu_move_units(to, from, bytes, 2);
    }
    (void)mcu_move_units(to + done, from + done, bytes - done, 1);
}

#endif
