/* How constant parameters point at memory whose address is known only at run time. */
#ifndef MCU_REF_H
#define MCU_REF_H

#include "port.h"

enum {
    MCU_SPACE_ARENA,
    MCU_SPACE_STATE,
    MCU_SPACE_COUNT
};

#define MCU_OFFSET_BITS 30
#define MCU_OFFSET_MASK ((UINT32_C(1) << MCU_OFFSET_BITS) - 1)
#define MCU_CONSTANT UINT32_MAX
#define MCU_ARENA(offset) ((uint32_t)MCU_SPACE_ARENA << MCU_OFFSET_BITS | (offset))
#define MCU_STATE(offset) ((uint32_t)MCU_SPACE_STATE << MCU_OFFSET_BITS | (offset))

typedef struct {
    const void *constant; /* the address, where `place` is MCU_CONSTANT */
    uint32_t place;       /* otherwise a space, and an offset into it */
} mcu_ref_t;

#endif
