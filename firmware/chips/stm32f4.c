/* The STM32F4 series. Registers are named PERIPHERAL_REGISTER, as in ST's SVD files. */
#include "mcu_board.h"
#include "mcu_chip.h"
#include "stm32.h"
#include "systick.h"

#define PWR_CR MCU_REGISTER(0x40007000u)
#define PWR_CSR MCU_REGISTER(0x40007004u)
#define RCC_CR MCU_REGISTER(0x40023800u)
#define RCC_PLLCFGR MCU_REGISTER(0x40023804u)
#define RCC_CFGR MCU_REGISTER(0x40023808u)
#define RCC_APB1RSTR MCU_REGISTER(0x40023820u)
#define RCC_AHB1ENR MCU_REGISTER(0x40023830u)
#define RCC_APB1ENR MCU_REGISTER(0x40023840u)
#define RCC_APB2ENR MCU_REGISTER(0x40023844u)
#define FLASH_ACR MCU_REGISTER(0x40023C00u)
#define DBG_DBGMCU_CR MCU_REGISTER(0xE0042004u)
#define GPIOA_MODER(port) MCU_REGISTER(0x40020000u + 0x400u * (port))
#define GPIOA_PUPDR(port) MCU_REGISTER(0x4002000Cu + 0x400u * (port))
#define GPIOA_AFRL(port, half) MCU_REGISTER(0x40020020u + 0x400u * (port) + 4u * (half))
#define USART_SR MCU_REGISTER(MCU_BOARD_UART_ADDRESS + 0x00u)
#define USART_DR MCU_REGISTER(MCU_BOARD_UART_ADDRESS + 0x04u)
#define USART_BRR MCU_REGISTER(MCU_BOARD_UART_ADDRESS + 0x08u)
#define USART_CR1 MCU_REGISTER(MCU_BOARD_UART_ADDRESS + 0x0Cu)

#define PWR_CR_VOS(value) ((value) << 14)
#define PWR_CSR_VOSRDY (1u << 14)
#define RCC_CR_HSION (1u << 0)
#define RCC_CR_HSIRDY (1u << 1)
#define RCC_CR_HSERDY (1u << 17)
#define RCC_CR_PLLON (1u << 24)
#define RCC_CR_PLLRDY (1u << 25)
#define RCC_PLLCFGR_PLLM(value) ((value) << 0)
#define RCC_PLLCFGR_PLLN(value) ((value) << 6)
#define RCC_PLLCFGR_PLLP(value) ((value) << 16)
#define RCC_PLLCFGR_PLLQ(value) ((value) << 24)
#define RCC_CFGR_SW(value) ((value) << 0)
#define RCC_CFGR_SWS(value) ((value) << 2)
#define RCC_CFGR_PPRE1(value) ((value) << 10)
#define RCC_CFGR_PPRE2(value) ((value) << 13)
#define RCC_APB1RSTR_PWRRST (1u << 28)
#define RCC_APB1ENR_PWREN (1u << 28)
#define FLASH_ACR_PRFTEN (1u << 8)
#define FLASH_ACR_ICEN (1u << 9)
#define FLASH_ACR_DCEN (1u << 10)
#define DBG_DBGMCU_CR_DBG_SLEEP (1u << 0)
#define USART_SR_RXNE (1u << 5)
#define USART_SR_TC (1u << 6)
#define USART_SR_TXE (1u << 7)
#define USART_CR1_RE (1u << 2)
#define USART_CR1_TE (1u << 3)
#define USART_CR1_RXNEIE (1u << 5)
#define USART_CR1_UE (1u << 13)

#define PLLCFGR_RESERVED 0xF0BC8000u
#define SOURCE_HSI 0u
#define SOURCE_PLL 2u
#define BUS_DIVIDED_BY_2 4u
#define BUS_DIVIDED_BY_4 5u
#define REGULATOR_POLLS 100000u /* over 10 ms */

#define CLOCK_MHZ (MCU_BOARD_CLOCK_HZ / 1000000u)
#define WAIT_STATES ((CLOCK_MHZ - 1) / 30)     /* with a supply of 2.7 V or more */
#define VCO_DIVISOR (CLOCK_MHZ < 96 ? 4u : 2u) /* keeps it between 192 and 432 MHz */

#define IS_ON_APB2 (MCU_BOARD_UART_ADDRESS >= 0x40010000u)
#define BUS_HZ (MCU_BOARD_CLOCK_HZ / (IS_ON_APB2 ? 2 : 4))
/* Peripherals lie 1 KB apart on their bus, in the order of their enable bits. */
#define USART_ENABLE (1u << (MCU_BOARD_UART_ADDRESS & 0xFFFFu) / 0x400u)
#define USART_FUNCTION (MCU_BOARD_UART_ADDRESS == 0x40011400u ? 8u : 7u)

/* Each wait lasts until a status agrees with its control. */
static void await_source(void)
{
    while ((RCC_CFGR & RCC_CFGR_SWS(3u)) != RCC_CFGR_SWS(RCC_CFGR & RCC_CFGR_SW(3u))) {
    }
}

static void await_pll(void)
{
    while (!(RCC_CR & RCC_CR_PLLON) != !(RCC_CR & RCC_CR_PLLRDY)) {
    }
}

/* Only while the PLL is off. After reset, the F410 to F423 are in scale 2, which ends at 84 MHz.
 * The low bit of VOS makes that scale 1, as the faster parts already are. The F401 has no scale 1,
 * and the F405 has no other bit. */
static void scale_voltage(void)
{
    enable_clock(&RCC_APB1ENR, RCC_APB1ENR_PWREN);
    RCC_APB1RSTR |= RCC_APB1RSTR_PWRRST; /* A bootloader may have chosen a lower voltage. */
    RCC_APB1RSTR &= ~RCC_APB1RSTR_PWRRST;
    if (CLOCK_MHZ > 84) {
        PWR_CR |= PWR_CR_VOS(1u);
    }
}

/* The new voltage comes once the PLL runs. An emulator may never say so. */
static void await_voltage(void)
{
    for (uint32_t i = 0; i < REGULATOR_POLLS && !(PWR_CSR & PWR_CSR_VOSRDY); i++) {
    }
}

/* From the internal 16 MHz oscillator, which every board has. */
static void start_clock(void)
{
    /* A chip that runs has an oscillator. QEMU has none, and its PLL would never lock. */
    if (!(RCC_CR & (RCC_CR_HSIRDY | RCC_CR_HSERDY))) {
        return;
    }

    /* A bootloader may have left the PLL running, and it can be set only while it is off. */
    RCC_CR |= RCC_CR_HSION;
    RCC_CFGR = RCC_CFGR_SW(SOURCE_HSI) | RCC_CFGR_PPRE1(BUS_DIVIDED_BY_4) |
               RCC_CFGR_PPRE2(BUS_DIVIDED_BY_2);
    await_source();
    RCC_CR &= ~RCC_CR_PLLON;
    await_pll();

    scale_voltage();
    RCC_PLLCFGR = (RCC_PLLCFGR & PLLCFGR_RESERVED) | RCC_PLLCFGR_PLLM(8u) |
                  RCC_PLLCFGR_PLLN(CLOCK_MHZ * VCO_DIVISOR / 2) |
                  RCC_PLLCFGR_PLLP(VCO_DIVISOR / 2 - 1) | RCC_PLLCFGR_PLLQ(8u);
    RCC_CR |= RCC_CR_PLLON;
    await_pll();
    await_voltage();

    FLASH_ACR = WAIT_STATES | FLASH_ACR_PRFTEN | FLASH_ACR_ICEN | FLASH_ACR_DCEN;
    (void)FLASH_ACR; /* Reading it back makes sure that the wait states come first. */
    RCC_CFGR |= RCC_CFGR_SW(SOURCE_PLL);
    await_source();
}

static void connect_pin(uint32_t number)
{
    const uint32_t port = number / 16, pin = number % 16;

    enable_clock(&RCC_AHB1ENR, 1u << port);
    set_field(&GPIOA_AFRL(port, pin / 8), pin % 8, 4, USART_FUNCTION);
    set_field(&GPIOA_PUPDR(port), pin, 2, PULL_UP);
    set_field(&GPIOA_MODER(port), pin, 2, MODE_ALTERNATE);
}

void mcu_chip_init(void)
{
    /* Otherwise the buses stop while the core sleeps, and a probe cannot reach the chip. */
    DBG_DBGMCU_CR |= DBG_DBGMCU_CR_DBG_SLEEP;
    start_clock();
    connect_pin(MCU_BOARD_UART_TX_PIN);
    connect_pin(MCU_BOARD_UART_RX_PIN);
    enable_clock(IS_ON_APB2 ? &RCC_APB2ENR : &RCC_APB1ENR, USART_ENABLE);
    USART_BRR = (BUS_HZ + MCU_BOARD_UART_BAUD / 2) / MCU_BOARD_UART_BAUD;
    USART_CR1 = USART_CR1_UE | USART_CR1_TE | USART_CR1_RE | USART_CR1_RXNEIE;
}

/* Reading the status and then the data also clears an overrun. */
int mcu_chip_read(void)
{
    while (!(USART_SR & USART_SR_RXNE)) {
        mcu_sleep_until(MCU_BOARD_UART_INTERRUPT);
    }
    return (int)(USART_DR & 0xFFu);
}

void mcu_chip_write(const uint8_t *data, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        while (!(USART_SR & USART_SR_TXE)) {
        }
        USART_DR = data[i];
    }
    while (!(USART_SR & USART_SR_TC)) {
    }
}
