/* Runs an inference under the host's control, with breakpoints between its steps. See
 * docs/protocol.md in mcutool. */
#ifndef MCU_DEBUG_H
#define MCU_DEBUG_H

#include "mcu_link.h"

/* One more than the number of the step that TRACE or DEBUG is running, or 0. The emulator finds it
 * by name. */
extern volatile uint32_t mcu_traced_step;

/* Runs an inference that keeps mcu_traced_step up to date, and returns the model's status. */
int mcu_debug_trace(const mcu_runner_model_t *model);

/* Runs an inference that halts before its first step, and serves CHECK, PEEK and FINISH until it
 * ends. Returns the model's status. The caller sends the reply to the last of those requests. */
int mcu_debug_invoke(mcu_link_t *link, const mcu_runner_model_t *model);

/* Writes the body of the reply to a CHECK. */
void mcu_debug_append_result(mcu_link_t *link, size_t breakpoints_passed, bool has_ended);

#endif
