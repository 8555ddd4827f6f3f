/* The nRF52 series. Registers are named PERIPHERAL_REGISTER, as in Nordic's SVD files. */
#include "nrf5.h"

#define UICR_APPROTECT MCU_REGISTER(0x10001208u)
#define APPROTECT_DISABLE MCU_REGISTER(0x40000558u)
#define NVMC_ICACHECNF MCU_REGISTER(0x4001E540u)

#define APPROTECT_OPEN 0x5Au
#define ICACHE_ENABLED 1u

/* Recent silicon locks its debug port at power-on unless both UICR and the firmware say otherwise.
 * Flashing puts this value in UICR on those chips alone, so older ones, which lack the second
 * register, skip it. */
static void keep_debug_port_open(void)
{
    if ((UICR_APPROTECT & 0xFFu) == APPROTECT_OPEN) {
        APPROTECT_DISABLE = APPROTECT_OPEN;
    }
}

void mcu_chip_init(void)
{
    keep_debug_port_open();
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
