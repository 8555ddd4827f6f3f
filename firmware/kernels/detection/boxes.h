#ifndef MCU_BOXES_H
#define MCU_BOXES_H

#include "../element.h"

typedef struct {
    float top, left, bottom, right;
} mcu_box_t;

MCU_INLINE float mcu_least(float a, float b)
{
    return a < b ? a : b;
}

MCU_INLINE float mcu_greatest(float a, float b)
{
    return a > b ? a : b;
}

/* Either pair of opposite corners may be given, in either order. */
MCU_INLINE mcu_box_t mcu_box_from_corners(const float *c)
{
    return (mcu_box_t){mcu_least(c[0], c[2]), mcu_least(c[1], c[3]), mcu_greatest(c[0], c[2]),
                       mcu_greatest(c[1], c[3])};
}

MCU_INLINE mcu_box_t mcu_box_from_centre(float y, float x, float height, float width)
{
    return (mcu_box_t){y - height / 2, x - width / 2, y + height / 2, x + width / 2};
}

/* The intersection over the union. Zero if either box has no area. */
MCU_HELPER float mcu_box_overlap(const mcu_box_t *a, const mcu_box_t *b)
{
    const float height = mcu_least(a->bottom, b->bottom) - mcu_greatest(a->top, b->top);
    const float width = mcu_least(a->right, b->right) - mcu_greatest(a->left, b->left);

    if (!(height > 0.0f && width > 0.0f)) {
        return 0.0f;
    }
    const float area_a = mcu_unfused((a->bottom - a->top) * (a->right - a->left));
    const float area_b = mcu_unfused((b->bottom - b->top) * (b->right - b->left));
    const float shared = mcu_unfused(height * width);

    return area_a > 0.0f && area_b > 0.0f ? shared / (area_a + area_b - shared) : 0.0f;
}

/* Whether the box after the first `count` overlaps none of those by more than `limit`. */
MCU_INLINE bool mcu_box_is_clear(const mcu_box_t *boxes, int32_t count, float limit)
{
    for (int32_t i = 0; i < count; i++) {
        if (mcu_box_overlap(&boxes[count], &boxes[i]) > limit) {
            return false;
        }
    }
    return true;
}

#endif
