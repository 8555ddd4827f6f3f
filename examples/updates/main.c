/* Takes new weights into one of two slots while the model goes on with the other.
 * Here the slots are RAM and a download is a file. Replace `download` with your flash driver. */
#include <stdbool.h>
#include <stdio.h>

#include "net.h"

static NET_ALIGNED uint8_t arena[NET_ARENA_BYTES];
static net_t model;
static struct {
    NET_ALIGNED uint8_t bytes[NET_WEIGHTS_BYTES];
} slots[2];
static int spare_slot;

/* Writes a blob to a slot, of which only `arriving` bytes arrive. Returns how many it wrote. */
static size_t download(uint8_t *slot, size_t arriving)
{
    FILE *const file = fopen("build/weights.bin", "rb");
    if (file == NULL) {
        return 0;
    }
    const size_t bytes = fread(slot, 1, arriving, file);
    fclose(file);
    return bytes;
}

static bool update(size_t arriving)
{
    uint8_t *const slot = slots[spare_slot].bytes;
    const size_t bytes = download(slot, arriving);

    /* Check the download's signature here. The blob's checksum finds damage, not forgery. */
    if (net_load_weights(&model, slot, bytes) != NET_STATUS_OK) {
        return false;
    }
    /* Store which slot is in use here, and load that one again after each start. */
    spare_slot = 1 - spare_slot;
    return true;
}

static void infer(const char *when)
{
    int8_t *const input = net_input(&model, 0);
    int status;

    for (int i = 0; i < NET_INPUT_0_ELEMENTS; i++) {
        input[i] = net_quantize_input_0(&model, 3.0f);
    }
    while ((status = net_invoke_slice(&model)) == NET_STATUS_UNFINISHED) {
        /* Feed the watchdog, or serve the radio. */
    }
    if (status == NET_STATUS_OK) {
        const int8_t *const output = net_output(&model, 0);
        printf("%s: %d\n", when, (int)net_dequantize_output_0(&model, output[0]));
    }
}

int main(void)
{
    if (net_init(&model, arena, sizeof arena) != NET_STATUS_OK) {
        return 1;
    }
    infer("as shipped");
    infer(update(NET_WEIGHTS_BYTES - 1) ? "updated" : "a cut download was refused");
    infer(update(NET_WEIGHTS_BYTES) ? "updated" : "refused");
    return 0;
}
