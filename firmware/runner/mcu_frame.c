#include "mcu_frame.h"

/* Bit by bit outruns a UART, and needs no table. */
uint32_t mcu_frame_crc(const uint8_t *data, size_t size)
{
    uint32_t crc = 0xFFFFFFFFu;
    for (size_t i = 0; i < size; i++) {
        crc ^= data[i];
        for (int bit = 0; bit < 8; bit++) {
            crc = (crc >> 1) ^ ((crc & 1u) ? 0xEDB88320u : 0u);
        }
    }
    return ~crc;
}

/* Frames are shorter than COBS's longest run of 254 bytes, so its codes form a plain chain: the
 * first byte, and each byte that was a zero, holds the distance to the next such byte or to the
 * end. Both directions therefore work in place. */

size_t mcu_frame_decode(mcu_frame_decoder_t *decoder, uint8_t byte)
{
    uint8_t *const bytes = decoder->bytes;
    const size_t count = decoder->count;

    if (byte != 0) {
        if (count < sizeof decoder->bytes) {
            bytes[count] = byte;
        }
        if (count <= sizeof decoder->bytes) {
            decoder->count++;
        }
        return 0;
    }

    decoder->count = 0;
    if (count <= 1u + MCU_FRAME_CRC_BYTES || count > sizeof decoder->bytes) {
        return 0;
    }
    size_t code = bytes[0];
    for (size_t i = 1; i < count; i++) {
        if (i == code) {
            code += bytes[i];
            bytes[i - 1] = 0;
        } else {
            bytes[i - 1] = bytes[i];
        }
    }
    const size_t size = count - 1u - MCU_FRAME_CRC_BYTES;
    const uint32_t crc = mcu_frame_get(bytes + size, MCU_FRAME_CRC_BYTES);
    return code == count && crc == mcu_frame_crc(bytes, size) ? size : 0;
}

size_t mcu_frame_encode(uint8_t frame[MCU_FRAME_WIRE_BYTES], const uint8_t *packet, size_t size)
{
    const size_t last = 2u + size + MCU_FRAME_CRC_BYTES;

    frame[0] = 0;
    for (size_t i = 0; i < size; i++) {
        frame[2u + i] = packet[i];
    }
    mcu_frame_put(frame + 2u + size, MCU_FRAME_CRC_BYTES, mcu_frame_crc(packet, size));
    frame[last] = 0;

    size_t code = 1;
    for (size_t i = 2; i <= last; i++) {
        if (frame[i] == 0) {
            frame[code] = (uint8_t)(i - code);
            code = i;
        }
    }
    return last + 1u;
}
