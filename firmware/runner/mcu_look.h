/* A look checks some bytes that a step has just written. See docs/protocol.md in mcutool. */
#ifndef MCU_LOOK_H
#define MCU_LOOK_H

#include <stdbool.h>

#include "mcu_runner.h"

#define MCU_LOOK_BYTES 13u

typedef enum {
    MCU_LOOK_PASSED,
    MCU_LOOK_FAILED,
    MCU_LOOK_NOT_YET /* It is for a later call. */
} mcu_look_result_t;

/* `step` has just ended. `is_new` says that no look has yet been taken at this call of it. */
mcu_look_result_t mcu_look(const mcu_runner_model_t *model, const uint8_t look[MCU_LOOK_BYTES],
                           uint32_t step, bool is_new);

/* Positions count through the arena and then each output. NULL unless one of those holds it all. */
const uint8_t *mcu_look_locate(const mcu_runner_model_t *model, size_t position, size_t size);

#endif
