/* The nRF51 series. Registers are named PERIPHERAL_REGISTER, as in Nordic's SVD files. */
#include "nrf5.h"

#define UART0_INTENSET MCU_REGISTER(0x40002304u)
#define TIMER0_TASKS_START MCU_REGISTER(0x40008000u)
#define TIMER0_TASKS_CAPTURE(channel) MCU_REGISTER(0x40008040u + 4u * (channel))
#define TIMER0_BITMODE MCU_REGISTER(0x40008508u)
#define TIMER0_PRESCALER MCU_REGISTER(0x40008510u)
#define TIMER0_CC(channel) MCU_REGISTER(0x40008540u + 4u * (channel))

#define INTERRUPT_RXDRDY (1u << 2)
#define BITMODE_32 3u

void mcu_chip_init(void)
{
    start_crystal();
    start_uart();
    UART0_INTENSET = INTERRUPT_RXDRDY;
}

int mcu_chip_read(void)
{
    while (!UART0_EVENTS_RXDRDY) {
        mcu_sleep_until(MCU_BOARD_UART_INTERRUPT);
    }
    return take_byte();
}

static uint32_t read_timer(void)
{
    TIMER0_TASKS_CAPTURE(0) = 1;
    return TIMER0_CC(0);
}

/* With no prescaler, the timer runs at the core's 16 MHz. */
mcu_counter_t *mcu_chip_start_timer(void)
{
    TIMER0_BITMODE = BITMODE_32;
    TIMER0_PRESCALER = 0;
    TIMER0_TASKS_START = 1;
    return read_timer;
}
