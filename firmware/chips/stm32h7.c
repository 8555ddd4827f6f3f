/* The STM32H742, H743, H750 and H753. Registers are named PERIPHERAL_REGISTER, as ST names them. */
#include "mcu_board.h"
#include "mcu_chip.h"
#include "stm32.h"
#include "systick.h"

#define AXI_TARG7_FN_MOD MCU_REGISTER(0x51008108u)
#define FLASH_ACR MCU_REGISTER(0x52002000u)
#define RCC_CR MCU_REGISTER(0x58024400u)
#define RCC_CFGR MCU_REGISTER(0x58024410u)
#define RCC_D1CFGR MCU_REGISTER(0x58024418u)
#define RCC_D2CFGR MCU_REGISTER(0x5802441Cu)
#define RCC_D3CFGR MCU_REGISTER(0x58024420u)
#define RCC_PLLCKSELR MCU_REGISTER(0x58024428u)
#define RCC_PLLCFGR MCU_REGISTER(0x5802442Cu)
#define RCC_PLL1DIVR MCU_REGISTER(0x58024430u)
#define RCC_D2CCIP2R MCU_REGISTER(0x58024454u)
#define RCC_AHB2ENR MCU_REGISTER(0x580244DCu)
#define RCC_AHB4ENR MCU_REGISTER(0x580244E0u)
#define RCC_APB1LENR MCU_REGISTER(0x580244E8u)
#define RCC_APB2ENR MCU_REGISTER(0x580244F0u)
#define PWR_CSR1 MCU_REGISTER(0x58024804u)
#define PWR_CR3 MCU_REGISTER(0x5802480Cu)
#define PWR_D3CR MCU_REGISTER(0x58024818u)
#define DBGMCU_IDCODE MCU_REGISTER(0x5C001000u)
#define DBGMCU_CR MCU_REGISTER(0x5C001004u)
#define GPIOA_MODER(port) MCU_REGISTER(0x58020000u + 0x400u * (port))
#define GPIOA_PUPDR(port) MCU_REGISTER(0x5802000Cu + 0x400u * (port))
#define GPIOA_AFRL(port, half) MCU_REGISTER(0x58020020u + 0x400u * (port) + 4u * (half))
#define USART_CR1 MCU_REGISTER(MCU_BOARD_UART_ADDRESS + 0x00u)
#define USART_CR3 MCU_REGISTER(MCU_BOARD_UART_ADDRESS + 0x08u)
#define USART_BRR MCU_REGISTER(MCU_BOARD_UART_ADDRESS + 0x0Cu)
#define USART_ISR MCU_REGISTER(MCU_BOARD_UART_ADDRESS + 0x1Cu)
#define USART_RDR MCU_REGISTER(MCU_BOARD_UART_ADDRESS + 0x24u)
#define USART_TDR MCU_REGISTER(MCU_BOARD_UART_ADDRESS + 0x28u)

#define FLASH_ACR_LATENCY(value) ((value) << 0)
#define FLASH_ACR_WRHIGHFREQ(value) ((value) << 4)
#define RCC_CR_HSION (1u << 0)
#define RCC_CR_HSIRDY (1u << 2)
#define RCC_CR_PLL1ON (1u << 24)
#define RCC_CR_PLL1RDY (1u << 25)
#define RCC_CFGR_SW(value) ((value) << 0)
#define RCC_CFGR_SWS(value) ((value) << 3)
#define RCC_D1CFGR_HPRE(value) ((value) << 0)
#define RCC_D1CFGR_D1PPRE(value) ((value) << 4)
#define RCC_D2CFGR_D2PPRE1(value) ((value) << 4)
#define RCC_D2CFGR_D2PPRE2(value) ((value) << 8)
#define RCC_D3CFGR_D3PPRE(value) ((value) << 4)
#define RCC_PLLCKSELR_DIVM1(value) ((value) << 4)
#define RCC_PLLCFGR_PLL1RGE(value) ((value) << 2)
#define RCC_PLLCFGR_DIVP1EN (1u << 16)
#define RCC_PLL1DIVR_N1(value) ((value) << 0)
#define RCC_PLL1DIVR_P1(value) ((value) << 9)
#define RCC_PLL1DIVR_Q1(value) ((value) << 16)
#define RCC_PLL1DIVR_R1(value) ((value) << 24)
#define RCC_AHB2ENR_SRAM1EN (1u << 29)
#define RCC_AHB2ENR_SRAM2EN (1u << 30)
#define RCC_AHB2ENR_SRAM3EN (1u << 31)
#define PWR_CSR1_ACTVOSRDY (1u << 13)
#define PWR_CR3_LDOEN (1u << 1)
#define PWR_D3CR_VOSRDY (1u << 13)
#define PWR_D3CR_VOS(value) ((value) << 14)
#define DBGMCU_CR_DBG_SLEEPD1 (1u << 0)
#define USART_CR1_UE (1u << 0)
#define USART_CR1_RE (1u << 2)
#define USART_CR1_TE (1u << 3)
#define USART_CR1_RXNEIE_RXFNEIE (1u << 5)
#define USART_CR3_OVRDIS (1u << 12)
#define USART_ISR_RXNE_RXFNE (1u << 5)
#define USART_ISR_TC (1u << 6)
#define USART_ISR_TXE_TXFNF (1u << 7)

#define SOURCE_HSI 0u
#define SOURCE_PLL 3u
#define AHB_DIVIDED_BY_2 8u
#define APB_DIVIDED_BY_2 4u
#define FROM_4_TO_8_MHZ 2u
#define SCALE_1 3u
#define USART_FUNCTION 7u
#define FIRST_MENDED_REVISION 0x2000u
#define SUPPLY_POLLS 10000u

#define BUS_HZ (MCU_BOARD_CLOCK_HZ / 4)
#define IS_ON_APB2 (MCU_BOARD_UART_ADDRESS >= 0x40010000u)
/* Peripherals lie 1 KB apart on their bus, in the order of their enable bits. */
#define USART_ENABLE (1u << (MCU_BOARD_UART_ADDRESS & 0xFFFFu) / 0x400u)

/* The supply must be chosen before the statics are written. An emulator may never say that it
 * is ready. */
void mcu_chip_early_init(void)
{
    PWR_CR3 |= PWR_CR3_LDOEN;
    for (uint32_t i = 0; i < SUPPLY_POLLS && !(PWR_CSR1 & PWR_CSR1_ACTVOSRDY); i++) {
    }
}

static void switch_clock(uint32_t source)
{
    RCC_CFGR = RCC_CFGR_SW(source);
    while ((RCC_CFGR & RCC_CFGR_SWS(7u)) != RCC_CFGR_SWS(source)) {
    }
}

/* From the internal 64 MHz oscillator, which every board has. */
static void start_clock(void)
{
    /* A bootloader may have left the PLLs running, and they can be set only while they are off. */
    RCC_CR |= RCC_CR_HSION;
    while (!(RCC_CR & RCC_CR_HSIRDY)) {
    }
    switch_clock(SOURCE_HSI);
    RCC_CR = RCC_CR_HSION;
    while (RCC_CR & RCC_CR_PLL1RDY) {
    }

    PWR_D3CR = PWR_D3CR_VOS(SCALE_1);
    (void)PWR_D3CR;
    while (!(PWR_D3CR & PWR_D3CR_VOSRDY)) {
    }

    /* 4 MHz goes in, and the PLL's oscillator runs at twice the core's clock. */
    RCC_PLLCKSELR = RCC_PLLCKSELR_DIVM1(16u);
    RCC_PLLCFGR = RCC_PLLCFGR_PLL1RGE(FROM_4_TO_8_MHZ) | RCC_PLLCFGR_DIVP1EN;
    RCC_PLL1DIVR = RCC_PLL1DIVR_N1(MCU_BOARD_CLOCK_HZ / 2000000u - 1) | RCC_PLL1DIVR_P1(1u) |
                   RCC_PLL1DIVR_Q1(1u) | RCC_PLL1DIVR_R1(1u);
    RCC_CR |= RCC_CR_PLL1ON;
    while (!(RCC_CR & RCC_CR_PLL1RDY)) {
    }

    RCC_D1CFGR = RCC_D1CFGR_HPRE(AHB_DIVIDED_BY_2) | RCC_D1CFGR_D1PPRE(APB_DIVIDED_BY_2);
    RCC_D2CFGR = RCC_D2CFGR_D2PPRE1(APB_DIVIDED_BY_2) | RCC_D2CFGR_D2PPRE2(APB_DIVIDED_BY_2);
    RCC_D3CFGR = RCC_D3CFGR_D3PPRE(APB_DIVIDED_BY_2);
    RCC_D2CCIP2R = 0; /* Each USART takes its bus's clock. */
    FLASH_ACR = FLASH_ACR_LATENCY(2u) | FLASH_ACR_WRHIGHFREQ(2u); /* for a bus of up to 210 MHz */
    (void)FLASH_ACR;
    switch_clock(SOURCE_PLL);
}

static void connect_pin(uint32_t number)
{
    const uint32_t port = number / 16, pin = number % 16;

    enable_clock(&RCC_AHB4ENR, 1u << port);
    set_field(&GPIOA_AFRL(port, pin / 8), pin % 8, 4, USART_FUNCTION);
    set_field(&GPIOA_PUPDR(port), pin, 2, PULL_UP);
    set_field(&GPIOA_MODER(port), pin, 2, MODE_ALTERNATE);
}

void mcu_chip_init(void)
{
    /* Otherwise a probe cannot reach the chip while the core sleeps. */
    DBGMCU_CR |= DBGMCU_CR_DBG_SLEEPD1;
    /* On early silicon, overlapping reads of the AXI SRAM can give wrong data. */
    if (DBGMCU_IDCODE >> 16 < FIRST_MENDED_REVISION) {
        AXI_TARG7_FN_MOD = 1;
    }
    start_clock();
    enable_clock(&RCC_AHB2ENR, RCC_AHB2ENR_SRAM1EN | RCC_AHB2ENR_SRAM2EN | RCC_AHB2ENR_SRAM3EN);
    connect_pin(MCU_BOARD_UART_TX_PIN);
    connect_pin(MCU_BOARD_UART_RX_PIN);
    enable_clock(IS_ON_APB2 ? &RCC_APB2ENR : &RCC_APB1LENR, USART_ENABLE);
    USART_CR1 = 0;
    USART_BRR = (BUS_HZ + MCU_BOARD_UART_BAUD / 2) / MCU_BOARD_UART_BAUD;
    USART_CR3 = USART_CR3_OVRDIS; /* Requests are sent again during an inference, unread. */
    USART_CR1 = USART_CR1_UE | USART_CR1_TE | USART_CR1_RE | USART_CR1_RXNEIE_RXFNEIE;
}

int mcu_chip_read(void)
{
    while (!(USART_ISR & USART_ISR_RXNE_RXFNE)) {
        mcu_sleep_until(MCU_BOARD_UART_INTERRUPT);
    }
    return (int)(USART_RDR & 0xFFu);
}

void mcu_chip_write(const uint8_t *data, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        while (!(USART_ISR & USART_ISR_TXE_TXFNF)) {
        }
        USART_TDR = data[i];
    }
    while (!(USART_ISR & USART_ISR_TC)) {
    }
}
