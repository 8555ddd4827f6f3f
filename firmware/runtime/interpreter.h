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

/* Where an inference stands between two slices, in one word: the next step, and a stream's tick. */
#define MCU_TICK_BITS 11

MCU_INLINE void mcu_resume(mcu_context_t *context, uint32_t position, uint8_t *arena, void *state)
{
    context->first_row = 0;
    context->end_row = INT32_MAX;
    context->next_step = (int32_t)(position >> MCU_TICK_BITS);
    context->tick = (int32_t)(position & ((1u << MCU_TICK_BITS) - 1u));
    context->base[MCU_SPACE_ARENA] = arena;
    context->base[MCU_SPACE_STATE] = state;
}

MCU_INLINE uint32_t mcu_position(const mcu_context_t *context)
{
    return ((uint32_t)context->next_step << MCU_TICK_BITS) | (uint32_t)context->tick;
}

/* `steps` ends with a null kernel, which is also reported to the observer. It returns early after a
 * step that `ends_slice`. A constant null, for either, compiles to nothing. The emulator's profiler
 * starts a step when its `kernel` is read. */
MCU_INLINE mcu_status_t mcu_run(const mcu_step_t *steps, mcu_context_t *context,
                                const bool *ends_slice, mcu_observer_t *observer, void *user)
{
    for (;;) {
        const int32_t number = context->next_step++;

        if (observer != NULL) {
            observer(user, (int)number);
        }
        const mcu_step_t *step = &steps[number];
        if (step->kernel == NULL) {
            return MCU_STATUS_OK;
        }
        const mcu_status_t status = step->kernel(step->params, context);
        if (status != MCU_STATUS_OK) {
            return status;
        }
        if (ends_slice != NULL && ends_slice[number]) {
            return MCU_STATUS_UNFINISHED;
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
