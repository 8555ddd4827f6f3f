/* Int8 dense layers for any Cortex-M: the portable driver, with dense.inc inside. */
#ifndef MCU_THUMB1_DENSE_H
#define MCU_THUMB1_DENSE_H

#include "../portable/pixels.h"

MCU_INLINE mcu_status_t mcu_dense_thumb1(const mcu_dense_thumb1_t *p, mcu_context_t *context,
                                         mcu_inner_loop_t *run)
{
    mcu_run_pixels(&p->layer, context, run);
    return MCU_STATUS_OK;
}

#endif
