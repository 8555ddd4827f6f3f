/* How constant parameters point at memory whose address is known only at run time. */
#ifndef MCU_REF_H
#define MCU_REF_H

#include "port.h"

/* A space is a base address. After these come the current rows of a stream's buffers,
 * and last the caller's own buffers. */
enum {
    MCU_SPACE_NONE = -1,
    MCU_SPACE_ARENA,
    MCU_SPACE_STATE
};

typedef struct {
    int32_t space;
    union {
        const void *address; /* of a constant, which is in no space */
        uint32_t offset;
    } at;
} mcu_ref_t;

/* clang-format off */
#define MCU_CONSTANT(array) {.space = MCU_SPACE_NONE, .at.address = (array)}
#define MCU_ARENA(bytes) {.space = MCU_SPACE_ARENA, .at.offset = (bytes)}
#define MCU_STATE(bytes) {.space = MCU_SPACE_STATE, .at.offset = (bytes)}
/* clang-format on */
#define MCU_ABSENT MCU_CONSTANT(NULL) /* an optional input that is left out */

#endif
