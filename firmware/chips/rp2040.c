/* The RP2040, with a crystal of 12 MHz. It is a serial port on its own USB socket. */
#include "mcu_board.h"
#include "mcu_chip.h"
#include "rp2040_usb.h"
#include "systick.h"

#define CLOCKS_CLK_REF_CTRL MCU_REGISTER(0x40008030u)
#define CLOCKS_CLK_REF_SELECTED MCU_REGISTER(0x40008038u)
#define CLOCKS_CLK_SYS_CTRL MCU_REGISTER(0x4000803Cu)
#define CLOCKS_CLK_SYS_DIV MCU_REGISTER(0x40008040u)
#define CLOCKS_CLK_SYS_SELECTED MCU_REGISTER(0x40008044u)
#define CLOCKS_CLK_USB_CTRL MCU_REGISTER(0x40008054u)
#define CLOCKS_CLK_SYS_RESUS_CTRL MCU_REGISTER(0x40008078u)
#define RESETS_RESET MCU_REGISTER(0x4000C000u)
#define RESETS_RESET_DONE MCU_REGISTER(0x4000C008u)
#define XOSC_CTRL MCU_REGISTER(0x40024000u)
#define XOSC_STATUS MCU_REGISTER(0x40024004u)
#define XOSC_STARTUP MCU_REGISTER(0x4002400Cu)
#define PLL_CS(pll) MCU_REGISTER((pll) + 0x0u)
#define PLL_PWR(pll) MCU_REGISTER((pll) + 0x4u)
#define PLL_FBDIV_INT(pll) MCU_REGISTER((pll) + 0x8u)
#define PLL_PRIM(pll) MCU_REGISTER((pll) + 0xCu)
#define PLL_SYS 0x40028000u
#define PLL_USB 0x4002C000u

#define CLK_USB_CTRL_ENABLE (1u << 11)
#define RESET_PLL_SYS (1u << 12)
#define RESET_PLL_USB (1u << 13)
#define RESET_USBCTRL (1u << 24)
#define STATUS_STABLE (1u << 31)
#define CS_LOCK (1u << 31)
#define PWR_DSMPD (1u << 2)
#define PWR_POSTDIVPD (1u << 3)
#define PRIM_POSTDIV1(value) ((value) << 16)
#define PRIM_POSTDIV2(value) ((value) << 12)

#define XOSC_ENABLED_BELOW_15_MHZ 0xFABAA0u
#define XOSC_DELAY 3000u /* 64 ms, since some crystals are slow to start */
#define REF_FROM_XOSC 2u
#define SYS_FROM_REF 0u
#define SYS_FROM_PLL 1u
#define UNDIVIDED (1u << 8)

static void reset_blocks(uint32_t blocks)
{
    RESETS_RESET |= blocks;
    RESETS_RESET &= ~blocks;
    while (~RESETS_RESET_DONE & blocks) {
    }
}

static void start_pll(uintptr_t pll, uint32_t multiplier, uint32_t divisor, uint32_t next_divisor)
{
    PLL_CS(pll) = 1; /* The crystal is not divided. */
    PLL_FBDIV_INT(pll) = multiplier;
    PLL_PWR(pll) = PWR_DSMPD | PWR_POSTDIVPD;
    while (!(PLL_CS(pll) & CS_LOCK)) {
    }
    PLL_PRIM(pll) = PRIM_POSTDIV1(divisor) | PRIM_POSTDIV2(next_divisor);
    PLL_PWR(pll) = PWR_DSMPD;
}

static void switch_system_clock(uint32_t source)
{
    CLOCKS_CLK_SYS_CTRL = (CLOCKS_CLK_SYS_CTRL & ~1u) | source;
    while (CLOCKS_CLK_SYS_SELECTED != 1u << source) {
    }
}

/* A reset of the core alone leaves the PLLs in use. */
static void start_clocks(void)
{
    CLOCKS_CLK_SYS_RESUS_CTRL = 0;
    XOSC_STARTUP = XOSC_DELAY;
    XOSC_CTRL = XOSC_ENABLED_BELOW_15_MHZ;
    while (!(XOSC_STATUS & STATUS_STABLE)) {
    }
    switch_system_clock(SYS_FROM_REF);
    CLOCKS_CLK_REF_CTRL = REF_FROM_XOSC;
    while (CLOCKS_CLK_REF_SELECTED != 1u << REF_FROM_XOSC) {
    }

    /* Zeros choose the PLL of each, which may be done only while it is not in use. */
    CLOCKS_CLK_USB_CTRL &= ~CLK_USB_CTRL_ENABLE;
    CLOCKS_CLK_SYS_CTRL = 0;
    CLOCKS_CLK_SYS_DIV = UNDIVIDED;
    reset_blocks(RESET_PLL_SYS | RESET_PLL_USB);
    CLOCKS_CLK_USB_CTRL = 0;
    start_pll(PLL_SYS, 125, 6, 2); /* 125 MHz */
    start_pll(PLL_USB, 100, 5, 5); /* 48 MHz */
    switch_system_clock(SYS_FROM_PLL);
    CLOCKS_CLK_USB_CTRL = CLK_USB_CTRL_ENABLE;
}

void mcu_chip_init(void)
{
    RESETS_RESET |= RESET_USBCTRL; /* The host must see it leave the bus. */
    start_clocks();
    reset_blocks(RESET_USBCTRL);
    usb_start();
}

int mcu_chip_read(void)
{
    return usb_read();
}

void mcu_chip_write(const uint8_t *data, size_t size)
{
    usb_write(data, size);
}
