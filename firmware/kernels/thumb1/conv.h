/* Int8 convolution for any Cortex-M: the portable driver, with conv.inc inside. */
#ifndef MCU_THUMB1_CONV_H
#define MCU_THUMB1_CONV_H

#include "../portable/tiles.h"

MCU_INLINE mcu_status_t mcu_conv_thumb1(const mcu_conv_thumb1_t *p, mcu_context_t *context,
                                        mcu_inner_loop_t *run)
{
    mcu_run_tiles(&p->layer, context, mcu_output(context, p->sources), mcu_output(context, p->tile),
                  run);
    return MCU_STATUS_OK;
}

#endif
