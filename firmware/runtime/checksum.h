/* The checksum of checkpoints and of blobs. */
#ifndef MCU_CHECKSUM_H
#define MCU_CHECKSUM_H

#include "port.h"

/* The CRC-32 of zlib. It goes a bit at a time, which needs no table. */
MCU_HELPER uint32_t mcu_checksum(const uint8_t *data, size_t bytes)
{
    uint32_t crc = UINT32_MAX;

    for (size_t i = 0; i < bytes; i++) {
        crc ^= data[i];
        for (int bit = 0; bit < 8; bit++) {
            crc = (crc >> 1) ^ ((crc & 1u) != 0 ? 0xEDB88320u : 0u);
        }
    }
    return ~crc;
}

#endif
