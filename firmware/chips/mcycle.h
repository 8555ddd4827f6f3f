/* A RISC-V core's mcycle as a driver's timer. Some cores lack it, and fault on reading it. */
#ifndef MCU_MCYCLE_H
#define MCU_MCYCLE_H

#include "csr.h"
#include "mcu_chip.h"

static uint32_t read_timer(void)
{
    uint32_t cycles;
    MCU_CSR_READ(mcycle, cycles);
    return cycles;
}

/* It may stand still until the driver clears mcountinhibit. */
mcu_counter_t *mcu_chip_start_timer(void)
{
    const uint32_t before = read_timer();
    return read_timer() != before ? read_timer : NULL;
}

#endif
