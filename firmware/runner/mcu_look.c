#include "mcu_look.h"

#include "mcu_frame.h"

#define SAME_CALL 0x8000u

#define SIGN 0x80000000u
#define HIDDEN_BIT 0x00800000u
#define HUGE_UNITS (1u << 26)
#define INFINITE_UNITS 0x5A5A5A5u
#define NAN_UNITS 0x6D2B79Fu
/* Half of what one element that is off by the tolerance moves a sum at the least. */
#define SLACK (1u << 17)

/* A float as a whole number of units. Integers do the work, since the core may have no FPU. */
static uint32_t units_of(uint32_t bits, int scale)
{
    const int exponent = (int)(bits >> 23 & 0xFFu);
    const uint32_t fraction = bits & (HIDDEN_BIT - 1u);
    const uint32_t significand = exponent ? fraction | HIDDEN_BIT : fraction;
    const int shift = (exponent ? exponent : 1) - scale;
    uint32_t size;

    if (exponent == 0xFF) {
        if (fraction) {
            return NAN_UNITS;
        }
        size = INFINITE_UNITS;
    } else if (shift >= 0) {
        size = shift > 2 ? HUGE_UNITS : significand << shift;
    } else {
        size = shift > -24 ? significand >> -shift : 0;
    }
    return bits & SIGN ? 0u - size : size;
}

/* Odd, of either sign, and from 257 to 511 in size. */
static uint32_t weight_of(uint32_t bits)
{
    const uint32_t size = (bits & 0xFFu) | 0x101u;
    return bits & 0x100u ? 0u - size : size;
}

static bool is_near(uint32_t sum, uint32_t upper_half)
{
    return sum - (upper_half << 16) + SLACK < 2 * SLACK;
}

/* With a `scale` of 0 it is a CRC. Otherwise the bytes are floats, whose rounding may differ. */
static bool has_digest(const uint8_t *bytes, size_t size, uint8_t scale, uint32_t digest)
{
    if (scale == 0) {
        return mcu_frame_crc(bytes, size) == digest;
    }
    uint32_t low = 0, high = 0;
    for (uint32_t i = 0; i < size / 4; i++) {
        const uint32_t units = units_of(mcu_frame_get(bytes + 4 * i, 4), scale);
        uint32_t bits = (i + 1) * 0x9E3779B1u;
        bits = (bits ^ bits >> 15) * 0x85EBCA6Bu;
        bits ^= bits >> 13;
        low += units * weight_of(bits);
        high += units * weight_of(bits >> 16);
    }
    return is_near(low, digest) && is_near(high, digest >> 16);
}

const uint8_t *mcu_look_locate(const mcu_runner_model_t *model, size_t position, size_t size)
{
    const uint8_t *bytes = model->arena;
    size_t count = model->arena_bytes;

    for (uint32_t i = 0; position >= count && i < model->output_count; i++) {
        position -= count;
        bytes = model->output((int)i);
        count = model->output_bytes[i];
    }
    return position < count && size <= count - position ? bytes + position : NULL;
}

mcu_look_result_t mcu_look(const mcu_runner_model_t *model, const uint8_t look[MCU_LOOK_BYTES],
                           uint32_t step, bool is_new)
{
    const uint32_t size_and_flag = mcu_frame_get(look + 6, 2);
    const size_t size = size_and_flag & ~SAME_CALL;

    if (!(size_and_flag & SAME_CALL) && !(is_new && mcu_frame_get(look, 2) == (step & 0xFFFFu))) {
        return MCU_LOOK_NOT_YET;
    }
    const uint8_t *const bytes = mcu_look_locate(model, mcu_frame_get(look + 2, 4), size);
    return bytes && has_digest(bytes, size, look[8], mcu_frame_get(look + 9, 4)) ? MCU_LOOK_PASSED
                                                                                 : MCU_LOOK_FAILED;
}
