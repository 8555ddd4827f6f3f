#include <stdint.h>

enum clock_number { clk_sys };

static inline uint32_t clock_get_hz(enum clock_number clock)
{
    (void)clock;
    return 125000000;
}
