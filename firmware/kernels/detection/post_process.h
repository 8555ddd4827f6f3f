/* The end of a single-shot detector. Only the boxes that it considers are decoded. */
#ifndef MCU_POST_PROCESS_H
#define MCU_POST_PROCESS_H

#include "boxes.h"
#include "ranking.h"

typedef struct {
    mcu_dtype_t encoding, prediction, anchor;
} mcu_detector_types_t;

typedef struct {
    mcu_box_t *boxes;
    float *classes, *scores;
} mcu_detections_t;

MCU_INLINE float mcu_real_at(const mcu_real_table_t *table, const mcu_context_t *context,
                             int32_t row, int32_t column, mcu_dtype_t type)
{
    const void *values = mcu_input(context, table->values);
    const int32_t index = row * table->width + column;

    return type == MCU_DTYPE_FLOAT32
               ? ((const float *)values)[index]
               : (float)(mcu_load(values, index, type) - table->zero_point) * table->scale;
}

MCU_INLINE mcu_box_t mcu_decode_box(const mcu_detect_boxes_t *p, const mcu_context_t *context,
                                    int32_t number, mcu_detector_types_t types)
{
    float code[4], anchor[4];

    for (int32_t i = 0; i < 4; i++) {
        code[i] = mcu_real_at(&p->encodings, context, number, i, types.encoding);
        anchor[i] = mcu_real_at(&p->anchors, context, number, i, types.anchor);
    }
    return mcu_box_from_centre(
        code[0] / p->y_scale * anchor[2] + anchor[0], code[1] / p->x_scale * anchor[3] + anchor[1],
        mcu_exp(code[2] / p->h_scale) * anchor[2], mcu_exp(code[3] / p->w_scale) * anchor[3]);
}

MCU_INLINE void mcu_put_detection(mcu_detections_t to, int32_t at, mcu_box_t box, float kind,
                                  float score)
{
    to.boxes[at] = box;
    to.classes[at] = kind;
    to.scores[at] = score;
}

/* Suppresses within each class, and keeps the best of all in order. Returns how many. */
MCU_INLINE int32_t mcu_detect_by_class(const mcu_detect_boxes_t *p, const mcu_context_t *context,
                                       mcu_detections_t out, mcu_detector_types_t types)
{
    const void *predictions = mcu_input(context, p->predictions.values);
    const int32_t width = p->predictions.width, background = width - p->class_count;
    mcu_box_t *taken = mcu_output(context, p->taken);
    int32_t count = 0;

    for (int32_t column = background; column < width; column++) {
        for (int32_t n = 0, anchor = -1; n < p->most_taken;) {
            anchor = mcu_next_best(predictions, column, width, p->anchor_count, anchor,
                                   types.prediction);
            if (anchor < 0) {
                break;
            }
            const float score =
                mcu_real_at(&p->predictions, context, anchor, column, types.prediction);

            if (!(score >= p->least_score) ||
                (count == p->most && score <= out.scores[count - 1])) {
                break;
            }
            taken[n] = mcu_decode_box(p, context, anchor, types);
            if (mcu_box_is_clear(taken, n, p->most_overlap)) {
                int32_t at = count < p->most ? count++ : count - 1;

                for (; at > 0 && out.scores[at - 1] < score; at--) {
                    mcu_put_detection(out, at, out.boxes[at - 1], out.classes[at - 1],
                                      out.scores[at - 1]);
                }
                mcu_put_detection(out, at, taken[n++], (float)(column - background), score);
            }
        }
    }
    return count;
}

/* Suppresses once, with each anchor's best score. Returns how many boxes it took. */
MCU_INLINE int32_t mcu_detect_by_best_class(const mcu_detect_boxes_t *p,
                                            const mcu_context_t *context, mcu_detections_t out,
                                            mcu_detector_types_t types)
{
    const void *predictions = mcu_input(context, p->predictions.values);
    const int32_t classes = p->class_count, width = p->predictions.width,
                  background = width - classes;
    mcu_box_t *taken = mcu_output(context, p->taken);
    int32_t *ranks = mcu_output(context, p->ranks), count = 0;

    for (int32_t anchor = 0; anchor < p->anchor_count; anchor++) {
        int32_t best = INT32_MIN;

        for (int32_t column = background; column < width; column++) {
            best = mcu_max(
                best, (int32_t)mcu_rank_of(predictions, anchor * width + column, types.prediction));
        }
        ranks[anchor] = best;
    }
    for (int32_t anchor = -1; count < p->most_taken; count++) {
        int32_t kind;

        do {
            anchor = mcu_next_best(ranks, 0, 1, p->anchor_count, anchor, MCU_DTYPE_INT32);
            if (anchor < 0) {
                return count;
            }
            kind = mcu_next_best(predictions, anchor * width + background, 1, classes, -1,
                                 types.prediction);
            if (!(mcu_real_at(&p->predictions, context, anchor, background + kind,
                              types.prediction) >= p->least_score)) {
                return count;
            }
            taken[count] = mcu_decode_box(p, context, anchor, types);
        } while (!mcu_box_is_clear(taken, count, p->most_overlap));

        for (int32_t n = 0; n < p->classes_per_box && kind >= 0; n++) {
            const float score =
                mcu_real_at(&p->predictions, context, anchor, background + kind, types.prediction);

            mcu_put_detection(out, count * p->classes_per_box + n, taken[count], (float)kind,
                              score);
            kind = mcu_next_best(predictions, anchor * width + background, 1, classes, kind,
                                 types.prediction);
        }
    }
    return count;
}

MCU_INLINE mcu_status_t mcu_detect_boxes(const mcu_detect_boxes_t *p, mcu_context_t *context,
                                         mcu_dtype_t encoding_type, mcu_dtype_t prediction_type,
                                         mcu_dtype_t anchor_type, bool is_by_class)
{
    const mcu_detector_types_t types = {encoding_type, prediction_type, anchor_type};
    const mcu_detections_t out = {mcu_output(context, p->boxes), mcu_output(context, p->classes),
                                  mcu_output(context, p->scores)};
    float *count = mcu_output(context, p->count);

    for (int32_t at = 0; at < p->most * p->classes_per_box; at++) {
        mcu_put_detection(out, at, (mcu_box_t){0.0f, 0.0f, 0.0f, 0.0f}, 0.0f, 0.0f);
    }
    *count = (float)(is_by_class ? mcu_detect_by_class(p, context, out, types)
                                 : mcu_detect_by_best_class(p, context, out, types));
    return MCU_STATUS_OK;
}

#endif
