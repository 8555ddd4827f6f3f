/* Non-maximum suppression for each class of each batch. Each row is a batch, a class and a box. */
#ifndef MCU_SUPPRESSION_BY_CLASS_H
#define MCU_SUPPRESSION_BY_CLASS_H

#include "boxes.h"
#include "ranking.h"

MCU_INLINE mcu_status_t mcu_suppression_by_class(const mcu_suppression_by_class_t *p,
                                                 mcu_context_t *context)
{
    const float *boxes = mcu_input(context, p->boxes), *scores = mcu_input(context, p->scores);
    const float *overlap_limit = mcu_input(context, p->overlap_limit);
    const float *score_limit = mcu_input(context, p->score_limit);
    mcu_box_t *taken = mcu_output(context, p->taken);
    int64_t *row = mcu_output(context, p->selected);
    int32_t *count = mcu_output(context, p->count);

    for (int32_t i = 0; i < 3 * p->batches * p->classes * p->most_taken; i++) {
        row[i] = 0;
    }
    *count = 0;
    for (int32_t batch = 0; batch < p->batches; batch++, boxes += 4 * p->box_count) {
        for (int32_t kind = 0; kind < p->classes; kind++, scores += p->box_count) {
            for (int32_t n = 0, box = -1; n < p->most_taken;) {
                box = mcu_next_best(scores, 0, 1, p->box_count, box, MCU_DTYPE_FLOAT32);
                if (box < 0 || !(scores[box] > *score_limit)) {
                    break;
                }
                const float *given = boxes + 4 * box;

                taken[n] = p->is_centred
                               ? mcu_box_from_centre(given[0], given[1], given[2], given[3])
                               : mcu_box_from_corners(given);
                if (mcu_box_is_clear(taken, n, *overlap_limit)) {
                    *row++ = batch;
                    *row++ = kind;
                    *row++ = box;
                    ++*count;
                    n++;
                }
            }
        }
    }
    return MCU_STATUS_OK;
}

#endif
