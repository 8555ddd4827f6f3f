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

static bool sensor_open(const char *path)
{
    recording = fopen(path, "r");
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

#ifdef GESTURES_LAYOUT_ID /* The library is updatable, so its scales come with its weights. */
#define SCORE(element) gestures_dequantize_output_0(&model, element)

/* A file stands in for a download. The model reads the blob in place from now on. */
static bool load_weights(const char *path)
{
    static GESTURES_ALIGNED uint8_t blob[GESTURES_WEIGHTS_BYTES];
    FILE *const file = fopen(path, "rb");

    if (file == NULL) {
        return false;
    }
    const size_t bytes = fread(blob, 1, sizeof blob, file);
    fclose(file);
    return gestures_load_weights(&model, blob, bytes) == GESTURES_STATUS_OK;
}
#else
#define SCORE(element) gestures_dequantize_output_0(element)
#define load_weights(path) false
#endif

/* The arguments, both optional, are a log and a blob of weights. */
int main(int argc, char **argv)
{
    const char *const path = argc > 1 ? argv[1] : "examples/gestures/log.csv";
    int shown = -1;
    long readings = 0;

    if (!sensor_open(path)) {
        printf("cannot read %s\n", path);
        return 1;
    }
    if (gestures_init(&model, arena, sizeof arena) != GESTURES_STATUS_OK) {
        return 1;
    }
    if (argc > 2) {
        printf("%s %s\n", load_weights(argv[2]) ? "loaded" : "refused", argv[2]);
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
            if (i != shown && SCORE(scores[i]) >= SURE) {
                printf("%s at %ld ms\n", names[i], readings * MS_PER_READING);
                shown = i;
            }
        }
    }
    return 0;
}
