/* Listens for "yes" and "no". Replace microphone_open and microphone_read with your driver's. */
#include <stdbool.h>
#include <stdio.h>

#include "keywords.h"

#define SAMPLES_PER_MS 16
#define SURE 0.9f
#define SURE_CALLS 4 /* A word must win so many calls in a row, which rides out a passing error. */

enum {
    SILENCE,
    OTHER,
    YES,
    NO
};

static KEYWORDS_ALIGNED uint8_t arena[KEYWORDS_ARENA_BYTES];
static keywords_t model; /* It holds the last second of sound, as features. */
static FILE *recording;

static bool microphone_open(void)
{
    const long wav_header_bytes = 44;

    recording = fopen("examples/keywords/heard.wav", "rb");
    return recording != NULL && fseek(recording, wav_header_bytes, SEEK_SET) == 0;
}

/* Waits for the next samples, at 16 kHz. */
static bool microphone_read(int16_t *samples, size_t count)
{
    return fread(samples, sizeof *samples, count, recording) == count;
}

static int word_heard(void)
{
    const KEYWORDS_OUTPUT_0_TYPE *const scores = keywords_output(&model, 0);

    for (int word = YES; word <= NO; word++) {
        if (keywords_dequantize_output_0(scores[word]) >= SURE) {
            return word;
        }
    }
    return SILENCE;
}

int main(void)
{
    int last = SILENCE, calls_in_a_row = 0;
    long ms = 0;

    if (!microphone_open() || keywords_init(&model, arena, sizeof arena) != KEYWORDS_STATUS_OK) {
        return 1;
    }
    while (microphone_read(keywords_input(&model, 0), KEYWORDS_INPUT_0_ELEMENTS)) {
        ms += KEYWORDS_INPUT_0_ELEMENTS / SAMPLES_PER_MS;
        if (keywords_invoke(&model) != KEYWORDS_STATUS_OK) {
            return 1;
        }
        const int word = word_heard();
        calls_in_a_row = word == last && word != SILENCE ? calls_in_a_row + 1 : 1;
        last = word;
        if (calls_in_a_row == SURE_CALLS) {
            printf("%s at %ld ms\n", word == YES ? "yes" : "no", ms);
        }
    }
    return 0;
}
