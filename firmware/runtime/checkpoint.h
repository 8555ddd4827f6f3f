/* The state of training is laid out as a checkpoint: a header, words, and room for a checksum. */
#ifndef MCU_CHECKPOINT_H
#define MCU_CHECKPOINT_H

#include "checksum.h"
#include "interpreter.h"

enum {
    MCU_CHECKPOINT_HEADER_BYTES = 16,
    MCU_CHECKSUM_BYTES = 4
};

MCU_INLINE void mcu_copy_bytes(void *to, const void *from, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++) {
        ((uint8_t *)to)[i] = ((const uint8_t *)from)[i];
    }
}

MCU_INLINE const void *mcu_seal_checkpoint(uint8_t *state, size_t bytes)
{
    const uint32_t checksum = mcu_checksum(state, bytes - MCU_CHECKSUM_BYTES);

    mcu_copy_bytes(state + bytes - MCU_CHECKSUM_BYTES, &checksum, sizeof checksum);
    return state;
}

/* Nothing is written until all of `saved` has been checked. */
MCU_INLINE mcu_status_t mcu_load_checkpoint(uint8_t *state, size_t bytes, const uint8_t *header,
                                            const uint8_t *saved, size_t saved_bytes)
{
    uint32_t checksum;

    if (saved == NULL || saved_bytes < bytes) {
        return MCU_STATUS_BAD_CHECKPOINT;
    }
    for (int i = 0; i < MCU_CHECKPOINT_HEADER_BYTES; i++) {
        if (saved[i] != header[i]) {
            return MCU_STATUS_BAD_CHECKPOINT;
        }
    }
    mcu_copy_bytes(&checksum, saved + bytes - MCU_CHECKSUM_BYTES, sizeof checksum);
    if (checksum != mcu_checksum(saved, bytes - MCU_CHECKSUM_BYTES)) {
        return MCU_STATUS_BAD_CHECKPOINT;
    }
    mcu_copy_bytes(state, saved, bytes);
    return MCU_STATUS_OK;
}

#endif
