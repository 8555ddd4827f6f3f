/* The runner as a program for a desktop computer, on standard input and output. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#endif

#include "mcu_runner.h"

/* The runner would wait for ever if the input ended while an inference was paused. */
static int read_stdin(void)
{
    const int byte = getchar();
    if (byte == EOF) {
        exit(0);
    }
    return byte;
}

static void write_stdout(const uint8_t *data, size_t size)
{
    fwrite(data, 1, size, stdout);
    fflush(stdout);
}

static const void *store_on_heap(size_t total, size_t offset, const uint8_t *data, size_t size)
{
    static uint8_t *slot;
    static size_t slot_bytes;

    if (offset == 0) {
        free(slot);
        slot = calloc(total, 1);
        slot_bytes = total;
    }
    if (slot == NULL || total != slot_bytes) {
        return NULL;
    }
    memcpy(slot + offset, data, size);
    return slot;
}

int main(void)
{
    const mcu_runner_port_t port = {
        .read = read_stdin, .write = write_stdout, .store = store_on_heap};
#ifdef _WIN32
    _setmode(_fileno(stdin), _O_BINARY);
    _setmode(_fileno(stdout), _O_BINARY);
#endif
    mcu_runner_serve(&mcu_runner_model, &port);
    return 0;
}
