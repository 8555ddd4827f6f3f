/* The nRF52 series. Registers are named PERIPHERAL_REGISTER, as in Nordic's SVD files. */
#include "nrf5.h"

#define NVMC_ICACHECNF MCU_REGISTER(0x4001E540u)

#define ICACHE_ENABLED 1u

void mcu_chip_init(void)
{
    start_crystal();
    NVMC_ICACHECNF = ICACHE_ENABLED;
    start_uart();
}

int mcu_chip_read(void)
{
    while (!UART0_EVENTS_RXDRDY) {
    }
    return take_byte();
}

mcu_counter_t *mcu_chip_start_timer(void)
{
    return NULL;
}
