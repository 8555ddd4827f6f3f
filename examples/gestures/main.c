/* Tells gestures as they change. Replace sensor_open and sensor_read with your driver's. */
#include <stdbool.h>
#include <stdio.h>

#include "gestures.h"

#define AXES 3
#define WINDOW 64
#define MS_PER_READING 20
#define SURE 0.9f

static const char *const names[GESTURES_OUTPUT_0_ELEMENTS] = {"still", "shake", "circle", "tap"};
static GESTURES_ALIGNED uint8_t arena[GESTURES_ARENA_BYTES];
static gestures_t model; /* It holds what it needs of the last window. */
static FILE *recording;

static bool sensor_open(void)
{
    recording = fopen("examples/gestures/log.csv", "r");
    return recording != NULL && fscanf(recording, "%*s") == 0;
}

/* Waits for the next reading, in counts of 1/4096 g. */
static bool sensor_read(int16_t counts[AXES])
{
    return fscanf(recording, "%*d,%hd,%hd,%hd,%*s", &counts[0], &counts[1], &counts[2]) == AXES;
}

static bool fill_input(void)
{
    int16_t *const input = gestures_input(&model, 0);

    for (int i = 0; i < GESTURES_INPUT_0_ELEMENTS; i += AXES) {
        if (!sensor_read(input + i)) {
            return false;
        }
    }
    return true;
}

int main(void)
{
    int shown = -1;
    long readings = 0;

    if (!sensor_open() || gestures_init(&model, arena, sizeof arena) != GESTURES_STATUS_OK) {
        return 1;
    }
    while (fill_input()) {
        readings += GESTURES_INPUT_0_ELEMENTS / AXES;
        if (gestures_invoke(&model) != GESTURES_STATUS_OK) {
            return 1;
        }
        /* The window starts as zeros, which to an accelerometer is free fall. */
        if (readings < WINDOW) {
            continue;
        }
        const GESTURES_OUTPUT_0_TYPE *const scores = gestures_output(&model, 0);
        for (int i = 0; i < GESTURES_OUTPUT_0_ELEMENTS; i++) {
            if (i != shown && gestures_dequantize_output_0(scores[i]) >= SURE) {
                printf("%s at %ld ms\n", names[i], readings * MS_PER_READING);
                shown = i;
            }
        }
    }
    return 0;
}
