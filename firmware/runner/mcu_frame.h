/* Packets on a byte stream: a CRC-32 is appended, COBS removes the zeros, and a zero goes at each
 * end. See docs/protocol.md in mcutool. */
#ifndef MCU_FRAME_H
#define MCU_FRAME_H

#include <stddef.h>
#include <stdint.h>

#define MCU_FRAME_WIRE_BYTES 64u
#define MCU_FRAME_CRC_BYTES 4u
/* What two delimiters, one COBS code and the CRC leave. */
#define MCU_FRAME_PACKET_BYTES (MCU_FRAME_WIRE_BYTES - 3u - MCU_FRAME_CRC_BYTES)

/* Starts with `count` at zero. */
typedef struct {
    size_t count; /* Bytes since the last delimiter, or one more than `bytes` holds. */
    uint8_t bytes[MCU_FRAME_WIRE_BYTES - 2u];
} mcu_frame_decoder_t;

/* Takes one byte from the wire. If that ends a valid frame, returns the size of its packet, which
 * is in decoder->bytes until the next call. Otherwise returns 0. */
size_t mcu_frame_decode(mcu_frame_decoder_t *decoder, uint8_t byte);

/* Frames a packet of at most MCU_FRAME_PACKET_BYTES, and returns the size of the frame. */
size_t mcu_frame_encode(uint8_t frame[MCU_FRAME_WIRE_BYTES], const uint8_t *packet, size_t size);

/* The CRC-32 of zlib and Ethernet. */
uint32_t mcu_frame_crc(const uint8_t *data, size_t size);

/* Every number on the wire is unsigned and little-endian. */
static inline uint32_t mcu_frame_get(const uint8_t *field, size_t size)
{
    uint32_t value = 0;
    while (size-- > 0) {
        value = value << 8 | field[size];
    }
    return value;
}

static inline void mcu_frame_put(uint8_t *field, size_t size, uint32_t value)
{
    for (size_t i = 0; i < size; i++, value >>= 8) {
        field[i] = (uint8_t)value;
    }
}

#endif
