/* Int8 convolution with two products in each 32-bit multiply.
 *
 * A word of the tile is a + 65536 * b, for the same input of two pixels. Times a weight, it holds
 * both products, and there is room to add a second such word. The total of those words, and the
 * total of their upper halves, then give both pixels' sums. */
#ifndef MCU_PORTABLE_CONV_H
#define MCU_PORTABLE_CONV_H

#include "tiles.h"

#define MCU_CONV_GROUP 8
/* Makes both halves positive, so that neither borrows. The bias takes it away again. */
#define MCU_LANE_OFFSETS UINT32_C(0x7FFF7FFF)

MCU_HELPER void mcu_fill_tile(const mcu_job_t *job)
{
    const int32_t first = job->offset, end = first + job->depth;
    uint32_t *to = job->tile;

    for (const int8_t **tap = job->sources; tap != job->sources_end; tap += MCU_JOB_PIXELS) {
        const int8_t *a = tap[0], *b = tap[1], *c = tap[2], *d = tap[3];
        for (int32_t i = first; i < end; i++, to += 2) {
            to[0] = (uint32_t)(a[i] + b[i] * 65536);
            to[1] = (uint32_t)(c[i] + d[i] * 65536);
        }
    }
}

/* With `nibbles`, a byte has a channel's weights for two inputs, and groups are twice as large. */
MCU_INLINE void mcu_conv_channels(const mcu_job_t *job, bool nibbles)
{
    const uint32_t *end = job->tile + job->group_bytes / MCU_CONV_GROUP * 2;

    mcu_fill_tile(job);
    for (int32_t channel = 0; channel < job->channels; channel++) {
        const int8_t *weights = mcu_job_weights(job, channel, MCU_CONV_GROUP << nibbles);
        const uint32_t *tile = job->tile;
        uint32_t whole_ab = 0, upper_ab = 0, whole_cd = 0, upper_cd = 0;
        ptrdiff_t next = 0;

        /* An odd window ends with a weight of zero, whatever the tile holds there. */
        do {
            const int32_t byte = weights[next];
            const uint32_t first = (uint32_t)(nibbles ? mcu_low_nibble(byte) : byte);
            const uint32_t second =
                (uint32_t)(nibbles ? mcu_high_nibble(byte) : weights[next + MCU_CONV_GROUP]);
            const uint32_t ab = MCU_LANE_OFFSETS + tile[0] * first + tile[2] * second;
            const uint32_t cd = MCU_LANE_OFFSETS + tile[1] * first + tile[3] * second;
            whole_ab += ab;
            upper_ab += ab >> 16;
            whole_cd += cd;
            upper_cd += cd >> 16;
            next += 2 * MCU_CONV_GROUP;
            tile += 4;
        } while (tile != end);

        const uint32_t sums[] = {whole_ab - (upper_ab << 16), upper_ab, whole_cd - (upper_cd << 16),
                                 upper_cd};
        mcu_finish_channel(job, channel, sums, MCU_JOB_PIXELS);
    }
}

MCU_HELPER void mcu_conv_job(const mcu_job_t *job)
{
    mcu_conv_channels(job, false);
}

MCU_HELPER void mcu_conv_nibbles_job(const mcu_job_t *job)
{
    mcu_conv_channels(job, true);
}

MCU_INLINE mcu_status_t mcu_conv_portable(const mcu_conv_portable_t *p, mcu_context_t *context,
                                          bool nibbles)
{
    mcu_run_tiles(&p->layer, context, mcu_output(context, p->sources), mcu_output(context, p->tile),
                  nibbles ? mcu_conv_nibbles_job : mcu_conv_job);
    return MCU_STATUS_OK;
}

#endif
