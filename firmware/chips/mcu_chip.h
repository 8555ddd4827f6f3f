/* What a chip's driver gives the start-up code. */
#ifndef MCU_CHIP_H
#define MCU_CHIP_H

#include <stddef.h>
#include <stdint.h>

#define MCU_REGISTER(address) (*(volatile uint32_t *)(address))

/* Brings up the clock, the caches and the UART. */
void mcu_chip_init(void);

/* Waits for a byte from the UART. */
int mcu_chip_read(void);

/* Returns when the last byte has gone. */
void mcu_chip_write(const uint8_t *data, size_t size);

#endif
