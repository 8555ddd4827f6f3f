/* The core's SysTick as a driver's timer. */
#ifndef MCU_SYSTICK_H
#define MCU_SYSTICK_H

#include "mcu_chip.h"

#define SYST_CSR MCU_REGISTER(0xE000E010u)
#define SYST_RVR MCU_REGISTER(0xE000E014u)
#define SYST_CVR MCU_REGISTER(0xE000E018u)

#define CSR_CORE_CLOCK_WITH_EXCEPTION 7u
#define SYSTICK_PERIOD (1u << 24)

static volatile uint32_t whole_periods;

void mcu_systick_handler(void)
{
    whole_periods += SYSTICK_PERIOD;
}

/* SysTick counts down, and raises its exception on reaching zero. */
static uint32_t read_timer(void)
{
    for (;;) {
        const uint32_t periods = whole_periods;
        const uint32_t left = SYST_CVR;
        __asm__ volatile("isb" ::: "memory");
        if (periods == whole_periods && left != 0) {
            return periods - left;
        }
    }
}

mcu_counter_t *mcu_chip_start_timer(void)
{
    SYST_RVR = SYSTICK_PERIOD - 1;
    SYST_CVR = 0;
    SYST_CSR = CSR_CORE_CLOCK_WITH_EXCEPTION;
    return SYST_RVR != 0 ? read_timer : NULL; /* A small core may lack it. */
}

#endif
