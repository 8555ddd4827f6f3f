/* Arm's MPS2 and MPS3 boards, whose UART comes from the Cortex-M System Design Kit. */
#include "mcu_board.h"
#include "mcu_chip.h"

#define UART_DATA MCU_REGISTER(MCU_BOARD_UART_ADDRESS + 0x00u)
#define UART_STATE MCU_REGISTER(MCU_BOARD_UART_ADDRESS + 0x04u)
#define UART_CTRL MCU_REGISTER(MCU_BOARD_UART_ADDRESS + 0x08u)
#define UART_INTCLEAR MCU_REGISTER(MCU_BOARD_UART_ADDRESS + 0x0Cu)
#define UART_BAUDDIV MCU_REGISTER(MCU_BOARD_UART_ADDRESS + 0x10u)
#define SYST_CSR MCU_REGISTER(0xE000E010u)
#define SYST_RVR MCU_REGISTER(0xE000E014u)
#define SYST_CVR MCU_REGISTER(0xE000E018u)

#define STATE_TX_FULL 1u
#define STATE_RX_FULL 2u
#define CTRL_TX_RX_AND_RX_INTERRUPT 0xBu
#define INTERRUPT_RX 2u
#define CSR_CORE_CLOCK_WITH_EXCEPTION 7u
#define SYSTICK_PERIOD (1u << 24)

void mcu_chip_init(void)
{
    UART_BAUDDIV = (MCU_BOARD_UART_CLOCK_HZ + MCU_BOARD_UART_BAUD / 2) / MCU_BOARD_UART_BAUD;
    UART_CTRL = CTRL_TX_RX_AND_RX_INTERRUPT;
}

int mcu_chip_read(void)
{
    while (!(UART_STATE & STATE_RX_FULL)) {
        mcu_sleep_until(MCU_BOARD_UART_INTERRUPT);
    }
    UART_INTCLEAR = INTERRUPT_RX;
    return (int)(UART_DATA & 0xFFu);
}

void mcu_chip_write(const uint8_t *data, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        UART_DATA = data[i];
        while (UART_STATE & STATE_TX_FULL) {
        }
    }
}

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
    return read_timer;
}
