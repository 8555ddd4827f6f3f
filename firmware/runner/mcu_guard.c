#include "mcu_guard.h"

/* No two are alike, so that neither a fill nor a shifted copy goes unseen. */
static uint8_t guard_byte(int index)
{
    return (uint8_t)(0xA5 + 29 * index);
}

void mcu_guard_init(const mcu_runner_model_t *model)
{
    uint8_t *const after = model->arena + model->arena_bytes;
    uint32_t state = 1;

    for (uint8_t *byte = model->arena; byte < after; byte++) {
        state = state * 1664525u + 1013904223u;
        *byte = (uint8_t)(state >> 24);
    }
    for (int i = 0; i < MCU_RUNNER_GUARD_BYTES; i++) {
        model->arena[-1 - i] = guard_byte(2 * i);
        after[i] = guard_byte(2 * i + 1);
    }
}

bool mcu_guard_is_intact(const mcu_runner_model_t *model)
{
    const uint8_t *const after = model->arena + model->arena_bytes;

    for (int i = 0; i < MCU_RUNNER_GUARD_BYTES; i++) {
        if (model->arena[-1 - i] != guard_byte(2 * i) || after[i] != guard_byte(2 * i + 1)) {
            return false;
        }
    }
    return true;
}
