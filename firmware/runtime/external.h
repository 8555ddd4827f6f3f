/* Checks the caller's own buffers, for a model that was generated with --external-io. */
#ifndef MCU_EXTERNAL_H
#define MCU_EXTERNAL_H

#include "interpreter.h"

/* An unusable buffer clears the slot, so that a stale one cannot be used by mistake. */
MCU_INLINE mcu_status_t mcu_bind(uint8_t **slot, const void *data, bool fits, size_t alignment)
{
    const uintptr_t address = (uintptr_t)data;

    *slot = fits && address % alignment == 0 ? (uint8_t *)address : NULL;
    return *slot != NULL ? MCU_STATUS_OK : MCU_STATUS_BAD_BUFFER;
}

MCU_INLINE bool mcu_overlap(const void *one, size_t one_bytes, const void *other,
                            size_t other_bytes)
{
    return one_bytes > 0 && other_bytes > 0 &&
           ((uintptr_t)one - (uintptr_t)other < other_bytes ||
            (uintptr_t)other - (uintptr_t)one < one_bytes);
}

/* Whether all are bound, and only inputs share bytes. The inputs come first in `buffers`. */
MCU_INLINE bool mcu_are_usable(uint8_t *const *buffers, const uint32_t *bytes, int input_count,
                               int count, const uint8_t *arena, size_t arena_bytes)
{
    for (int i = 0; i < count; i++) {
        if (buffers[i] == NULL || mcu_overlap(buffers[i], bytes[i], arena, arena_bytes)) {
            return false;
        }
        for (int j = 0; i >= input_count && j < i; j++) {
            if (mcu_overlap(buffers[i], bytes[i], buffers[j], bytes[j])) {
                return false;
            }
        }
    }
    return true;
}

#endif
