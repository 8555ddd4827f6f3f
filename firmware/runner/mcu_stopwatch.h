/* Adds up the cycles of a few consecutive steps, in RAM that does not grow with the model. */
#ifndef MCU_STOPWATCH_H
#define MCU_STOPWATCH_H

#include <stdint.h>

#define MCU_STOPWATCH_STEPS 12u /* as many as one reply can carry */

typedef struct {
    uint32_t (*cycles)(void);
    uint32_t first_step;
    uint32_t overhead; /* what a lap reads when nothing has run in it */
    uint32_t slot;     /* the running step's place in `totals`, which may be beyond their end */
    uint32_t start;
    uint32_t totals[MCU_STOPWATCH_STEPS];
} mcu_stopwatch_t;

void mcu_stopwatch_init(mcu_stopwatch_t *watch, uint32_t (*cycles)(void), uint32_t first_step);

/* An observer, whose `user` is a stopwatch. Its own time is not counted. */
void mcu_stopwatch_lap(void *user, int step);

#endif
