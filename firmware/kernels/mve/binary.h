/* Int8 ADD, SUB and MUL with Helium. */
#ifndef MCU_MVE_BINARY_H
#define MCU_MVE_BINARY_H

#include "../walk.h"
#include "require.h"

/* Makes one run of outputs. */
typedef void mcu_mve_binary_run_t(const int8_t *left, const int8_t *right, int8_t *output,
                                  int32_t length);

MCU_HELPER void mcu_mve_binary_runs(const mcu_walk_t *walk, const int8_t *left, const int8_t *right,
                                    int8_t *output, mcu_mve_binary_run_t *make_run)
{
    for (int32_t run = 0; run < walk->runs; run++, output += walk->length) {
        make_run(left + mcu_walk_run(walk, 0, run).start, right + mcu_walk_run(walk, 1, run).start,
                 output, walk->length);
    }
}

MCU_INLINE mcu_status_t mcu_add_mve(const mcu_add_mve_t *p, mcu_context_t *context,
                                    mcu_mve_binary_run_t *make_run)
{
    mcu_mve_binary_runs(&p->walk, mcu_input(context, p->left), mcu_input(context, p->right),
                        mcu_output(context, p->output), make_run);
    return MCU_STATUS_OK;
}

MCU_INLINE mcu_status_t mcu_mul_mve(const mcu_mul_mve_t *p, mcu_context_t *context,
                                    mcu_mve_binary_run_t *make_run)
{
    mcu_mve_binary_runs(&p->walk, mcu_input(context, p->left), mcu_input(context, p->right),
                        mcu_output(context, p->output), make_run);
    return MCU_STATUS_OK;
}

#endif
