/* Non-maximum suppression in which a box that overlaps a taken one may lose score and wait again.
 *
 * Equal scores leave the heap in the order of GNU's C++ priority queue, on which LiteRT's depends.
 */
#ifndef MCU_SOFT_SUPPRESSION_H
#define MCU_SOFT_SUPPRESSION_H

#include "../elementary.h"
#include "boxes.h"

typedef struct {
    float score;
    int32_t box;
    /* How many boxes had been taken when it was last compared with them. */
    int32_t compared;
} mcu_candidate_t;

MCU_INLINE void mcu_heap_raise(mcu_candidate_t *heap, int32_t hole, mcu_candidate_t entry)
{
    for (; hole > 0 && heap[(hole - 1) / 2].score < entry.score; hole = (hole - 1) / 2) {
        heap[hole] = heap[(hole - 1) / 2];
    }
    heap[hole] = entry;
}

/* `rest` is how many entries remain. */
MCU_INLINE mcu_candidate_t mcu_heap_pop(mcu_candidate_t *heap, int32_t rest)
{
    const mcu_candidate_t best = heap[0];
    int32_t hole = 0;

    for (int32_t child = 1; child < rest; hole = child, child = 2 * hole + 1) {
        child += child + 1 < rest && heap[child + 1].score >= heap[child].score;
        heap[hole] = heap[child];
    }
    mcu_heap_raise(heap, hole, heap[rest]);
    return best;
}

MCU_INLINE mcu_status_t mcu_soft_suppression(const mcu_soft_suppression_t *p,
                                             mcu_context_t *context)
{
    const float *boxes = mcu_input(context, p->boxes), *scores = mcu_input(context, p->scores);
    const float overlap_limit = *(const float *)mcu_input(context, p->overlap_limit);
    const float score_limit = *(const float *)mcu_input(context, p->score_limit);
    const float sigma = *(const float *)mcu_input(context, p->sigma);
    mcu_candidate_t *heap = mcu_output(context, p->heap);
    int32_t *indices = mcu_output(context, p->indices), waiting = 0, count = 0;
    float *final_scores = mcu_output(context, p->final_scores);

    for (int32_t box = 0; box < p->box_count; box++) {
        if (scores[box] > score_limit) {
            mcu_heap_raise(heap, waiting++, (mcu_candidate_t){scores[box], box, 0});
        }
    }
    for (const int32_t most = mcu_min(p->most, waiting); waiting > 0 && count < most;) {
        const mcu_candidate_t best = mcu_heap_pop(heap, --waiting);
        const mcu_box_t box = mcu_box_from_corners(boxes + 4 * best.box);
        float score = best.score;
        bool stays = true;

        for (int32_t i = count - 1; stays && i >= best.compared; i--) {
            const mcu_box_t rival = mcu_box_from_corners(boxes + 4 * indices[i]);
            const float share = mcu_box_overlap(&rival, &box);

            score = sigma > 0.0f ? score * mcu_exp(-0.5f / sigma * share * share) : score;
            stays = !(share >= overlap_limit) && score > score_limit;
        }
        /* As in LiteRT, even a box that is taken waits again, until it meets itself. */
        if (stays) {
            mcu_heap_raise(heap, waiting++, (mcu_candidate_t){score, best.box, count});
        }
        if (stays && score == best.score) {
            indices[count] = best.box;
            final_scores[count++] = score;
        }
    }
    *(int32_t *)mcu_output(context, p->count) = count;
    for (; count < p->most; count++) {
        indices[count] = 0;
        final_scores[count] = 0.0f;
    }
    return MCU_STATUS_OK;
}

#endif
