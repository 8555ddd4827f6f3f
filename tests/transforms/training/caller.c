/* Trains the model "net" as firmware would. It has 4 float inputs and 3 classes, and a batch is 4.
 * Its output is a checkpoint. */
#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "net.h"

static net_t model;
static NET_ALIGNED uint8_t arena[NET_ARENA_BYTES];

static void start(void)
{
    memset(&model, 0xA5, sizeof model);
    assert(net_init(&model, arena, sizeof arena) == NET_STATUS_OK);
#ifdef NET_IO_ALIGNMENT
    static float input[4], output[3];
    assert(net_bind_input(&model, 0, input, sizeof input) == NET_STATUS_OK);
    assert(net_bind_output(&model, 0, output, sizeof output) == NET_STATUS_OK);
#endif
}

static void show(int32_t feature, float value)
{
    memset(arena, 0xA5, sizeof arena);
    float *input = net_input(&model, 0);
    for (int i = 0; i < 4; i++) {
        input[i] = i == feature ? value : 0.25f;
    }
}

static float train(int32_t first, int32_t end)
{
    float loss = 0.0f;
    for (int32_t step = first; step < end; step++) {
        const NET_TARGET_TYPE label = step % 3;
        show(label, 1.0f);
        assert(net_train_step(&model, &label, &loss) == NET_STATUS_OK);
    }
    return loss;
}

/* At an odd address, and with no byte to spare. */
static uint8_t *saved(void)
{
    uint8_t *copy = malloc(NET_CHECKPOINT_BYTES + 1);
    return memcpy(copy + 1, net_save_checkpoint(&model), NET_CHECKPOINT_BYTES);
}

static int is_at(const uint8_t *checkpoint)
{
    return memcmp(net_save_checkpoint(&model), checkpoint, NET_CHECKPOINT_BYTES) == 0;
}

static void refuses_every_damaged_copy_of(uint8_t *checkpoint)
{
    const int refused = NET_STATUS_BAD_CHECKPOINT;

    assert(net_restore_checkpoint(&model, NULL, NET_CHECKPOINT_BYTES) == refused);
    for (size_t i = 0; i < NET_CHECKPOINT_BYTES; i++) {
        assert(net_restore_checkpoint(&model, checkpoint, i) == refused);
        checkpoint[i] ^= 0x10;
        assert(net_restore_checkpoint(&model, checkpoint, NET_CHECKPOINT_BYTES) == refused);
        checkpoint[i] ^= 0x10;
    }
}

static void refuses_bad_steps(void)
{
    const int32_t labels[] = {0, -1, 3};
    float loss = 7.0f;

    for (int i = 1; i < 3; i++) {
        show(0, 1.0f);
        assert(net_train_step(&model, &labels[i], &loss) == NET_STATUS_BAD_LABEL);
    }
    assert(net_train_step(&model, NULL, &loss) == NET_STATUS_BAD_LABEL);
    show(0, NAN);
    assert(net_train_step(&model, labels, &loss) == NET_STATUS_NOT_FINITE);
    show(1, 1e25f); /* The loss is finite, but the gradient's square would not be. */
    assert(net_train_step(&model, labels, &loss) == NET_STATUS_NOT_FINITE);
    assert(loss == 7.0f);
}

int main(void)
{
    static uint8_t foreign[NET_CHECKPOINT_BYTES];
    const int32_t label = 0;

    assert(fread(foreign, 1, sizeof foreign, stdin) == sizeof foreign);
    assert(net_train_step(&model, &label, NULL) == NET_STATUS_BAD_ARENA);
    assert(net_save_checkpoint(&model) == NULL);
    assert(net_restore_checkpoint(&model, foreign, sizeof foreign) == NET_STATUS_BAD_ARENA);

    start();
    assert(NET_INPUT_COUNT == 1 && NET_OUTPUT_COUNT == 1 && net_input(&model, 1) == NULL);
    const float early = train(0, 6);
    uint8_t *const within_a_batch = saved();
    assert(train(6, 120) < early);
    uint8_t *const last = saved();

    refuses_every_damaged_copy_of(within_a_batch);
    assert(net_restore_checkpoint(&model, foreign, sizeof foreign) == NET_STATUS_BAD_CHECKPOINT);
    refuses_bad_steps();
    net_reset(&model);
    for (int32_t wanted = 0; wanted < 3; wanted++) {
        show(wanted, 1.0f);
        assert(net_invoke(&model) == NET_STATUS_OK);
        assert(((const float *)net_output(&model, 0))[wanted] > 0.5f);
    }
    assert(is_at(last));

    start();
    assert(!is_at(last));
    assert(net_restore_checkpoint(&model, within_a_batch, NET_CHECKPOINT_BYTES) == NET_STATUS_OK);
    train(6, 120);
    assert(is_at(last));

    fwrite(last, 1, NET_CHECKPOINT_BYTES, stdout);
    free(within_a_batch - 1);
    free(last - 1);
    return 0;
}
