/* The integer LSTM. Where there are many time steps they go in twos: the first multiplies both
 * inputs, so that each weight read from flash is used twice. */
#ifndef MCU_DSP_LSTM_H
#define MCU_DSP_LSTM_H

#include "../recurrent.h"
#include "matrix.h"

#define MCU_LSTM_CURVE_MIDDLE 256

/* What one time step works on. The assembly knows the order. */
typedef struct {
    const uint32_t *tile; /* the input, and then the hidden state */
    const uint32_t *packed;
    const int16_t *curve;
    int16_t *cell;
    void *output;
    uint32_t *ahead;   /* for each cell, the second input's part of its four gates' sums */
    int32_t is_second; /* whether this step reads `ahead` instead of its input */
} mcu_lstm_frame_t;

/* Updates every cell, and writes the new hidden state to the output. */
typedef void mcu_lstm_step_t(const mcu_lstm_frame_t *frame);

MCU_INLINE mcu_status_t mcu_lstm_dsp(const mcu_lstm_dsp_t *p, mcu_context_t *context,
                                     mcu_dtype_t type, int32_t lanes,
                                     mcu_vector_widen_t *widen_input,
                                     mcu_vector_widen_t *widen_hidden, mcu_lstm_step_t *make_step)
{
    const mcu_timeline_t *timeline = &p->sizes.timeline;
    const int32_t element_bytes = type == MCU_DTYPE_INT16 ? 2 : 1;
    const int32_t input_bytes = p->sizes.features * element_bytes;
    const int32_t output_bytes = p->sizes.cells * element_bytes;
    const int32_t rows_apart = mcu_timeline_row(timeline, 1, 0);
    uint8_t *hidden = mcu_output(context, p->hidden);
    uint32_t *tile = mcu_output(context, p->tile);
    uint32_t *hidden_lane = tile + (p->sizes.features + 3) / 4 * 2 * lanes;
    mcu_lstm_frame_t frame = {
        .tile = tile,
        .packed = p->packed,
        .curve = p->curve + MCU_LSTM_CURVE_MIDDLE,
        .cell = mcu_output(context, p->cell),
        .output = NULL,
        .ahead = hidden_lane + (p->sizes.cells + 3) / 4 * 2,
        .is_second = 0,
    };

    for (int32_t batch = 0; batch < timeline->batches; batch++) {
        const uint8_t *input = mcu_input(context, p->input);
        uint8_t *output = mcu_output(context, p->output);
        const uint8_t *latest = hidden;
        int32_t row = mcu_timeline_row(timeline, 0, batch);

        for (int32_t step = 0, steps = timeline->steps; step < steps; step++, row += rows_apart) {
            frame.is_second = step % lanes;
            for (int32_t lane = 0; !frame.is_second && lane < lanes && step + lane < steps;
                 lane++) {
                widen_input(tile + lane, input + (row + lane * rows_apart) * input_bytes);
            }
            widen_hidden(hidden_lane, latest);
            frame.output = output + row * output_bytes;
            latest = frame.output;
            make_step(&frame);
        }
        for (int32_t left = output_bytes; left > 0; left--) {
            *hidden++ = *latest++;
        }
        frame.cell += p->sizes.cells;
    }
    return MCU_STATUS_OK;
}

#endif
