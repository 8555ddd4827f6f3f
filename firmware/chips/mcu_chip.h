/* What a chip's driver gives the start-up code. */
#ifndef MCU_CHIP_H
#define MCU_CHIP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MCU_REGISTER(address) (*(volatile uint32_t *)(address))

/* On a Cortex-M, a driver may define this for what cannot wait, such as stopping a watchdog. It
 * runs first, when the statics have no values yet. */
void mcu_chip_early_init(void);

/* Brings up the clock, any cache of the chip's flash, and the UART. */
void mcu_chip_init(void);

/* Waits for a byte from the UART. */
int mcu_chip_read(void);

/* Returns when the last byte has gone. */
void mcu_chip_write(const uint8_t *data, size_t size);

typedef uint32_t mcu_counter_t(void);

/* Starts a timer at the core's clock, to stand in for a cycle counter. Null if there is none. */
mcu_counter_t *mcu_chip_start_timer(void);

/* A driver may define this, for `mcutool test --update`. It writes a word of flash, after erasing
 * the page if the word starts one. Words come in order, from a multiple of 4,096. */
bool mcu_chip_program(uintptr_t address, uint32_t word);

/* A driver that starts SysTick defines this. */
void mcu_systick_handler(void);

/* From the start-up code: sleeps until an interrupt is pending, and does not take it. On RISC-V,
 * `interrupt` is the number of its bit in mie. */
void mcu_sleep_until(uint32_t interrupt);

#endif
