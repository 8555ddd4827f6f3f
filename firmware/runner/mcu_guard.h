/* Exposes kernels that write outside the arena, or that read memory which nothing wrote. */
#ifndef MCU_GUARD_H
#define MCU_GUARD_H

#include <stdbool.h>

#include "mcu_runner.h"

/* Fills the arena with pseudo-random bytes, and writes the guard bytes on either side of it. */
void mcu_guard_init(const mcu_runner_model_t *model);

bool mcu_guard_is_intact(const mcu_runner_model_t *model);

#endif
