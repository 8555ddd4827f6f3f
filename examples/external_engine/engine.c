/* Runs layer 1 with a second generated library, where a product would call its accelerator. */
#include "subnet.h"

static subnet_t subnet;
static SUBNET_ALIGNED uint8_t arena[SUBNET_ARENA_BYTES];

int external_layer_1(const void *const inputs[], void *const outputs[], void *scratch,
                     const void *parameters)
{
    (void)scratch;
    (void)parameters;
    if (subnet_init(&subnet, arena, sizeof arena) ||
        subnet_bind_input(&subnet, 0, inputs[0], SUBNET_INPUT_0_BYTES) ||
        subnet_bind_output(&subnet, 0, outputs[0], SUBNET_OUTPUT_0_BYTES)) {
        return 1;
    }
    return subnet_invoke(&subnet);
}
