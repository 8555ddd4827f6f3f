/* Runs layer 1 with a second generated library, where a product would call its accelerator. */
#include <string.h>

#include "subnet.h"

static subnet_t subnet;
static SUBNET_ALIGNED uint8_t arena[SUBNET_ARENA_BYTES];

#if SUBNET_INPUT_COUNT != 1 || SUBNET_OUTPUT_COUNT != 1
#error "Copy the subnet's other inputs and outputs too."
#endif

int external_layer_1(const void *const inputs[], void *const outputs[], void *scratch,
                     const void *parameters)
{
    (void)scratch;
    (void)parameters;
    if (subnet_init(&subnet, arena, sizeof arena) != SUBNET_STATUS_OK) {
        return 1;
    }
    memcpy(subnet_input(&subnet, 0), inputs[0], SUBNET_INPUT_0_BYTES);
    if (subnet_invoke(&subnet) != SUBNET_STATUS_OK) {
        return 2;
    }
    memcpy(outputs[0], subnet_output(&subnet, 0), SUBNET_OUTPUT_0_BYTES);
    return 0;
}
