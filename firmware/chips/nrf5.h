/* What the nRF51 and nRF52 drivers share. Registers are named as in Nordic's SVD files. */
#ifndef MCU_NRF5_H
#define MCU_NRF5_H

#include "mcu_board.h"
#include "mcu_chip.h"

#define CLOCK_TASKS_HFCLKSTART MCU_REGISTER(0x40000000u)
#define CLOCK_EVENTS_HFCLKSTARTED MCU_REGISTER(0x40000100u)
#define UART0_TASKS_STARTRX MCU_REGISTER(0x40002000u)
#define UART0_TASKS_STARTTX MCU_REGISTER(0x40002008u)
#define UART0_EVENTS_RXDRDY MCU_REGISTER(0x40002108u)
#define UART0_EVENTS_TXDRDY MCU_REGISTER(0x4000211Cu)
#define UART0_ENABLE MCU_REGISTER(0x40002500u)
#define UART0_PSELTXD MCU_REGISTER(0x4000250Cu)
#define UART0_PSELRXD MCU_REGISTER(0x40002514u)
#define UART0_RXD MCU_REGISTER(0x40002518u)
#define UART0_TXD MCU_REGISTER(0x4000251Cu)
#define UART0_BAUDRATE MCU_REGISTER(0x40002524u)
#define NVMC_READY MCU_REGISTER(0x4001E400u)
#define NVMC_CONFIG MCU_REGISTER(0x4001E504u)
#define NVMC_ERASEPAGE MCU_REGISTER(0x4001E508u)
#define FICR_CODEPAGESIZE MCU_REGISTER(0x10000010u)
#define UICR_NRFFW MCU_REGISTER(0x10001014u) /* A bootloader's address, or all ones. */
#define P0_OUTSET(port) MCU_REGISTER(0x50000508u + PORT_STRIDE * (port))
#define P0_PIN_CNF(port, pin) MCU_REGISTER(0x50000700u + PORT_STRIDE * (port) + 4u * (pin))

#define PORT_STRIDE 0x300u
#define PIN_OUTPUT 0x3u          /* with the input buffer disconnected */
#define PIN_INPUT_PULLED_UP 0xCu /* so that an open line is idle, not noise */
#define UART_ENABLED 4u          /* the UART without DMA */
#define FLASH_READ_ONLY 0u
#define FLASH_WRITABLE 1u
#define FLASH_ERASABLE 2u

/* The baud rate as a 32-bit fraction of 16 MHz, rounded to the 20 bits that the UART uses. */
#define BAUD_SETTING                                                                               \
    ((uint32_t)((((uint64_t)MCU_BOARD_UART_BAUD << 20) + 8000000u) / 16000000u) << 12)

/* The internal oscillator is too inexact for a UART. */
static void start_crystal(void)
{
    CLOCK_EVENTS_HFCLKSTARTED = 0;
    CLOCK_TASKS_HFCLKSTART = 1;
    while (!CLOCK_EVENTS_HFCLKSTARTED) {
    }
}

static void start_uart(void)
{
    P0_OUTSET(MCU_BOARD_UART_TX_PIN / 32) = 1u << MCU_BOARD_UART_TX_PIN % 32;
    P0_PIN_CNF(MCU_BOARD_UART_TX_PIN / 32, MCU_BOARD_UART_TX_PIN % 32) = PIN_OUTPUT;
    P0_PIN_CNF(MCU_BOARD_UART_RX_PIN / 32, MCU_BOARD_UART_RX_PIN % 32) = PIN_INPUT_PULLED_UP;
    UART0_PSELTXD = MCU_BOARD_UART_TX_PIN;
    UART0_PSELRXD = MCU_BOARD_UART_RX_PIN;
    UART0_BAUDRATE = BAUD_SETTING;
    UART0_ENABLE = UART_ENABLED;
    UART0_TASKS_STARTRX = 1;
    UART0_TASKS_STARTTX = 1;
}

static int take_byte(void)
{
    /* Cleared first, because reading RXD raises the event again if another byte is waiting. */
    UART0_EVENTS_RXDRDY = 0;
    return (int)(UART0_RXD & 0xFFu);
}

static void change_flash(uint32_t mode, volatile uint32_t *target, uint32_t value)
{
    NVMC_CONFIG = mode;
    __asm__ volatile("dsb" ::: "memory");
    *target = value;
    while (!NVMC_READY) {
    }
    NVMC_CONFIG = FLASH_READ_ONLY;
}

bool mcu_chip_program(uintptr_t address, uint32_t word)
{
    if (address >= UICR_NRFFW) {
        return false;
    }
    if ((address & (FICR_CODEPAGESIZE - 1u)) == 0) {
        change_flash(FLASH_ERASABLE, &NVMC_ERASEPAGE, (uint32_t)address);
    }
    change_flash(FLASH_WRITABLE, &MCU_REGISTER(address), word);
    return true;
}

void mcu_chip_write(const uint8_t *data, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        UART0_EVENTS_TXDRDY = 0;
        UART0_TXD = data[i];
        while (!UART0_EVENTS_TXDRDY) {
        }
    }
}

#endif
