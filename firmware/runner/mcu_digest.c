#include "mcu_digest.h"

#include "mcu_frame.h"

#define SIGN 0x80000000u
#define HIDDEN_BIT 0x00800000u
#define HUGE_UNITS (1u << 26)
#define INFINITE_UNITS 0x5A5A5A5u
#define NAN_UNITS 0x6D2B79Fu
/* Allowed in each sum. One element that is out of tolerance moves a sum by at least twice this. */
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

bool mcu_digest_matches(const uint8_t *bytes, size_t size, uint8_t scale, uint32_t digest)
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
