/* Arm's MPS2 and MPS3 boards, whose UART comes from the Cortex-M System Design Kit. */
#include "mcu_board.h"
#include "mcu_chip.h"
#include "systick.h"

#define UART_DATA MCU_REGISTER(MCU_BOARD_UART_ADDRESS + 0x00u)
#define UART_STATE MCU_REGISTER(MCU_BOARD_UART_ADDRESS + 0x04u)
#define UART_CTRL MCU_REGISTER(MCU_BOARD_UART_ADDRESS + 0x08u)
#define UART_INTCLEAR MCU_REGISTER(MCU_BOARD_UART_ADDRESS + 0x0Cu)
#define UART_BAUDDIV MCU_REGISTER(MCU_BOARD_UART_ADDRESS + 0x10u)

#define STATE_TX_FULL 1u
#define STATE_RX_FULL 2u
#define CTRL_TX_RX_AND_RX_INTERRUPT 0xBu
#define INTERRUPT_RX 2u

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
