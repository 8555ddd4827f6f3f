#include "mcu_stopwatch.h"

void mcu_stopwatch_lap(void *user, int step)
{
    mcu_stopwatch_t *const watch = user;
    const uint32_t elapsed = watch->cycles() - watch->start;

    if (watch->slot < MCU_STOPWATCH_STEPS && elapsed > watch->overhead) {
        watch->totals[watch->slot] += elapsed - watch->overhead;
    }
    watch->slot = (uint32_t)step - watch->first_step;
    watch->start = watch->cycles();
}

void mcu_stopwatch_init(mcu_stopwatch_t *watch, uint32_t (*cycles)(void), uint32_t first_step)
{
    /* Volatile, so that these calls cost what the interpreter's do. */
    void (*const volatile lap)(void *, int) = mcu_stopwatch_lap;
    mcu_stopwatch_t trial = {.cycles = cycles};

    /* Measures the overhead: step 0 warms the cache, and step 1 is the reading that is kept. */
    lap(&trial, 0);
    lap(&trial, 1);
    lap(&trial, 2);
    *watch = (mcu_stopwatch_t){
        .cycles = cycles,
        .first_step = first_step,
        .overhead = trial.totals[1],
        .slot = MCU_STOPWATCH_STEPS,
    };
}
