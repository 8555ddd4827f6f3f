/* Checks and reads the blob that holds an updatable model's weights, scales and tables.
 *
 * Every offset and size is a constant of the code. The blob holds only numbers to compute with. */
#ifndef MCU_BLOB_H
#define MCU_BLOB_H

#include "checksum.h"
#include "interpreter.h"

/* The words of the header, as docs/formats.md in mcutool lays them out. */
enum {
    MCU_BLOB_MAGIC,
    MCU_BLOB_VERSION,
    MCU_BLOB_LAYOUT_LOW,
    MCU_BLOB_LAYOUT_HIGH,
    MCU_BLOB_LENGTH,
    MCU_BLOB_CHECKSUM,
    MCU_BLOB_HEADER_WORDS
};

/* Some adjacent integers, and the range for which the kernel that uses them is defined. */
typedef struct {
    uint32_t offset;
    uint32_t count;
    uint32_t width; /* in bytes: 1 or 4 */
    int32_t low;
    int32_t high;
} mcu_blob_bounds_t;

typedef struct {
    uint32_t header[MCU_BLOB_CHECKSUM];
    uint32_t alignment;
    const mcu_blob_bounds_t *bounds; /* They end with a count of 0. */
} mcu_blob_layout_t;

MCU_INLINE const void *mcu_blob_at(const uint8_t *blob, uint32_t offset)
{
    return blob + offset;
}

MCU_INLINE int32_t mcu_blob_integer(const uint8_t *blob, uint32_t offset)
{
    const int32_t *const integer = mcu_blob_at(blob, offset);
    return *integer;
}

MCU_INLINE float mcu_blob_real(const uint8_t *blob, uint32_t offset)
{
    const float *const real = mcu_blob_at(blob, offset);
    return *real;
}

MCU_INLINE bool mcu_is_within_bounds(const uint8_t *blob, const mcu_blob_bounds_t *bounds)
{
    for (uint32_t i = 0; i < bounds->count; i++) {
        const uint32_t offset = bounds->offset + i * bounds->width;
        const int32_t value =
            bounds->width == 1u ? (int8_t)blob[offset] : mcu_blob_integer(blob, offset);
        if (value < bounds->low || value > bounds->high) {
            return false;
        }
    }
    return true;
}

/* It reads no more than the layout's length, whatever the blob says of its own. */
MCU_HELPER mcu_status_t mcu_check_blob(const mcu_blob_layout_t *layout, const void *data,
                                       size_t bytes)
{
    const uint32_t *const header = data, *const expected = layout->header;
    const uint8_t *const blob = data;
    const size_t header_bytes = MCU_BLOB_HEADER_WORDS * sizeof *header;
    const size_t length = expected[MCU_BLOB_LENGTH];

    if (data == NULL || (uintptr_t)data % layout->alignment != 0u || bytes < header_bytes ||
        header[MCU_BLOB_MAGIC] != expected[MCU_BLOB_MAGIC]) {
        return MCU_STATUS_BAD_WEIGHTS;
    }
    for (int word = MCU_BLOB_VERSION; word <= MCU_BLOB_LAYOUT_HIGH; word++) {
        if (header[word] != expected[word]) {
            return MCU_STATUS_OTHER_LAYOUT;
        }
    }
    if (header[MCU_BLOB_LENGTH] != length || bytes < length ||
        header[MCU_BLOB_CHECKSUM] != mcu_checksum(blob + header_bytes, length - header_bytes)) {
        return MCU_STATUS_BAD_WEIGHTS;
    }
    for (const mcu_blob_bounds_t *bounds = layout->bounds; bounds->count > 0u; bounds++) {
        if (!mcu_is_within_bounds(blob, bounds)) {
            return MCU_STATUS_BAD_WEIGHTS;
        }
    }
    return MCU_STATUS_OK;
}

#endif
