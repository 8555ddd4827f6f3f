/* The USB serial port is standard input and output. */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#if !HAS_USB
#error "The program has no USB serial port."
#endif

static inline void stdio_init_all(void)
{
    setvbuf(stdout, NULL, _IONBF, 0);
}

/* Every other call finds no byte. */
static inline int getchar_timeout_us(uint32_t microseconds)
{
    static unsigned calls;
    (void)microseconds;
    return calls++ % 2 ? getchar() : -2;
}

static inline void stdio_put_string(const char *text, int size, bool newline, bool adds_returns)
{
    if (newline || adds_returns) {
        abort();
    }
    fwrite(text, 1, (size_t)size, stdout);
}

/* Each call takes 3 us. */
static inline uint64_t time_us_64(void)
{
    static uint64_t now;
    return now += 3;
}
