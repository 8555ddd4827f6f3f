/* The interpreter: it walks a constant table of steps. Nothing is parsed or allocated here. */
#ifndef MCU_INTERPRETER_H
#define MCU_INTERPRETER_H

#include "../params.h"
#include "ref.h"

/* The run-time state that is passed to each kernel with its constant parameters. */
typedef struct {
    /* The output rows that a window kernel makes in this call. It clips them to its own. */
    int32_t first_row;
    int32_t end_row;
    /* A kernel jumps by changing this. */
    int32_t next_step;
    /* The iteration of the running stream's loop. */
    int32_t tick;
    uint8_t *base[MCU_SPACE_COUNT];
} mcu_context_t;

typedef struct {
    mcu_status_t (*kernel)(const void *params, mcu_context_t *context);
    const void *params;
} mcu_step_t;

MCU_INLINE void *mcu_output(const mcu_context_t *context, mcu_ref_t ref)
{
    MCU_ASSERT(ref.space != MCU_SPACE_NONE);
    return context->base[ref.space] + ref.at.offset;
}

/* Null for an optional input that is left out. */
MCU_INLINE const void *mcu_input(const mcu_context_t *context, mcu_ref_t ref)
{
    return ref.space == MCU_SPACE_NONE ? ref.at.address : mcu_output(context, ref);
}

/* Called before each step, and so after the one before has finished. */
typedef void mcu_observer_t(void *user, int step);

/* `steps` ends with a null kernel, which is also reported to the observer. A constant null observer
 * compiles to nothing. The emulator's profiler starts a step when its `kernel` is read. */
MCU_INLINE mcu_status_t mcu_run(const mcu_step_t *steps, uint8_t *arena, void *state,
                                uint8_t *const *external, int first_external, int external_count,
                                mcu_observer_t *observer, void *user)
{
    mcu_context_t context;

    context.first_row = context.next_step = context.tick = 0;
    context.end_row = INT32_MAX;
    context.base[MCU_SPACE_ARENA] = arena;
    context.base[MCU_SPACE_STATE] = state;
    for (int i = 0; i < external_count; i++) {
        context.base[first_external + i] = external[i];
    }
    for (;;) {
        if (observer != NULL) {
            observer(user, (int)context.next_step);
        }
        const mcu_step_t *step = &steps[context.next_step++];
        if (step->kernel == NULL) {
            return MCU_STATUS_OK;
        }
        const mcu_status_t status = step->kernel(step->params, &context);
        if (status != MCU_STATUS_OK) {
            return status;
        }
    }
}

MCU_INLINE void mcu_reset_state(void *state, size_t offset, size_t bytes, uint8_t value)
{
    for (size_t i = 0; i < bytes; i++) {
        ((uint8_t *)state)[offset + i] = value;
    }
}

MCU_HELPER void mcu_repeat_in_state(void *state, size_t offset, size_t bytes,
                                    const uint8_t *pattern, size_t pattern_bytes)
{
    uint8_t *const target = (uint8_t *)state + offset;

    for (size_t i = 0; i < bytes; i++) {
        target[i] = i < pattern_bytes ? pattern[i] : target[i - pattern_bytes];
    }
}

#endif
