/* The custom operator MedianFilter, which median.py declares. */
#include <stdint.h>

typedef struct {
    int32_t rows;
    int32_t length;
    int32_t window;
    int32_t zero_point;
} median_parameters_t;

static void insert_in_order(int8_t *sorted, int32_t count, int8_t value)
{
    for (; count > 0 && sorted[count - 1] > value; count--) {
        sorted[count] = sorted[count - 1];
    }
    sorted[count] = value;
}

int median_filter(const void *const inputs[], void *const outputs[], void *scratch,
                  const void *parameters)
{
    const median_parameters_t *p = parameters;
    const int8_t *x = inputs[0];
    int8_t *y = outputs[0];
    int8_t *sorted = scratch;

    for (int32_t row = 0; row < p->rows; row++, x += p->length) {
        for (int32_t centre = 0; centre < p->length; centre++) {
            for (int32_t i = 0; i < p->window; i++) {
                const int32_t at = centre - p->window / 2 + i;
                const int32_t value = at >= 0 && at < p->length ? x[at] : p->zero_point;
                insert_in_order(sorted, i, (int8_t)value);
            }
            *y++ = sorted[p->window / 2];
        }
    }
    return 0;
}
