/* QEMU's RISC-V machine virt: a 16550 UART, a PLIC, and the timer of a CLINT. */
#include "csr.h"
#include "mcu_board.h"
#include "mcu_chip.h"

#define UART(offset) (*(volatile uint8_t *)(0x10000000u + (offset)))
#define UART_DATA UART(0)
#define UART_IER UART(1)
#define UART_FCR UART(2)
#define UART_LCR UART(3)
#define UART_LSR UART(5)
#define UART_DIVISOR_LOW UART(0)
#define UART_DIVISOR_HIGH UART(1)
#define CLINT_MTIME MCU_REGISTER(0x0200BFF8u)
#define PLIC_PRIORITY(source) MCU_REGISTER(0x0C000000u + 4u * (source))
#define PLIC_ENABLE MCU_REGISTER(0x0C002000u)
#define PLIC_CLAIM MCU_REGISTER(0x0C200004u)

#define UART_CLOCK_HZ 3686400u
#define UART_SOURCE 10u
#define MACHINE_EXTERNAL_INTERRUPT 11u
#define IER_RECEIVED 1u
#define FCR_FIFOS 1u
#define LCR_8N1 3u
#define LCR_DIVISOR 0x80u
#define LSR_RECEIVED 1u
#define LSR_SENT 0x40u
#define PMP_LOCKED_READ_EXECUTE_UP_TO 0x8Du

extern const uint32_t mcu_vectors[];
extern uint32_t mcu_stack_bottom[];

/* All of the machine's memory is RAM. With this, a write to the image or under the stack faults. */
static void protect_flash(void)
{
    MCU_CSR_WRITE(pmpaddr0, (uintptr_t)mcu_vectors / 4);
    MCU_CSR_WRITE(pmpaddr1, (uintptr_t)mcu_stack_bottom / 4);
    MCU_CSR_WRITE(pmpcfg0, PMP_LOCKED_READ_EXECUTE_UP_TO << 8);
}

void mcu_chip_init(void)
{
    const uint32_t divisor = (UART_CLOCK_HZ / 16 + MCU_BOARD_UART_BAUD / 2) / MCU_BOARD_UART_BAUD;

    protect_flash();
    UART_LCR = LCR_DIVISOR;
    UART_DIVISOR_LOW = (uint8_t)divisor;
    UART_DIVISOR_HIGH = (uint8_t)(divisor >> 8);
    UART_LCR = LCR_8N1;
    UART_FCR = FCR_FIFOS;
    PLIC_PRIORITY(UART_SOURCE) = 1;
    PLIC_ENABLE = 1u << UART_SOURCE;
}

int mcu_chip_read(void)
{
    while (!(UART_LSR & LSR_RECEIVED)) {
        UART_IER = IER_RECEIVED;
        mcu_sleep_until(MACHINE_EXTERNAL_INTERRUPT);
        UART_IER = 0;
        const uint32_t source = PLIC_CLAIM;
        PLIC_CLAIM = source;
    }
    return UART_DATA;
}

void mcu_chip_write(const uint8_t *data, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        UART_DATA = data[i];
        while (!(UART_LSR & LSR_SENT)) {
        }
    }
}

static uint32_t read_timer(void)
{
    return CLINT_MTIME;
}

/* The built-in emulator's stands still. */
mcu_counter_t *mcu_chip_start_timer(void)
{
    const uint32_t before = read_timer();
    return read_timer() != before ? read_timer : NULL;
}
