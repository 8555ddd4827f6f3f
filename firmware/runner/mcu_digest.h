/* Checks a tensor against four bytes from the host. See docs/protocol.md in mcutool. */
#ifndef MCU_DIGEST_H
#define MCU_DIGEST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* With a `scale` of 0, `digest` is a CRC. Otherwise the bytes are floats, whose rounding may differ
 * from the host's, and it holds two weighted sums of them. */
bool mcu_digest_matches(const uint8_t *bytes, size_t size, uint8_t scale, uint32_t digest);

#endif
