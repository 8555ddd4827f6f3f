/* Int8 depthwise convolution for any Cortex-M: the portable driver, with depthwise.inc inside. */
#ifndef MCU_THUMB1_DEPTHWISE_H
#define MCU_THUMB1_DEPTHWISE_H

#include "../portable/tiles.h"

MCU_INLINE mcu_status_t mcu_depthwise_thumb1(const mcu_depthwise_thumb1_t *p,
                                             mcu_context_t *context, mcu_inner_loop_t *run)
{
    mcu_run_tiles(&p->layer, context, mcu_output(context, p->sources), NULL, run);
    return MCU_STATUS_OK;
}

#endif
