/* Any Cortex-M, on the clock that reset gives it. A debug probe carries the bytes, through RAM. */
#include "mcu_board.h"
#include "mcu_chip.h"
#include "systick.h"

#define DWT_CYCCNT MCU_REGISTER(0xE0001004u)
#define HALFWORD(address) (*(volatile uint16_t *)(address))

#define MAILBOX_MAGIC 0x3158424Du /* "MBX1" */
#define SLOT_BYTES 64u

/* A sender fills its slot and then sets its count. The receiver empties it and clears the count. */
volatile struct {
    uint32_t magic;
    uint32_t ticks; /* From these the host times the clock. */
    uint32_t request_bytes;
    uint32_t reply_bytes;
    uint8_t reply[SLOT_BYTES];
    uint8_t request[SLOT_BYTES];
} mcu_mailbox;

static uint32_t bytes_taken;

#if defined(MCU_BOARD_HAS_WDOG32)
#define WDOG32 0x40052000u
#elif defined(MCU_BOARD_HAS_KL28_WDOG)
#define WDOG32 0x40076000u
#elif defined(MCU_BOARD_HAS_K32W_WDOG)
#define WDOG32 0x4002A000u
#endif

#if defined(MCU_BOARD_HAS_NRF54L_LOCK)
#define TAMPC 0x500DC000u
#elif defined(MCU_BOARD_HAS_NRF54LM_LOCK)
#define TAMPC 0x500EF000u
#endif

/* A Kinetis starts with one running. */
static void stop_watchdog(void)
{
#if defined(MCU_BOARD_HAS_COP)
    MCU_REGISTER(0x40048100u) = 0; /* SIM_COPC */
#elif defined(MCU_BOARD_HAS_WDOG16)
    HALFWORD(0x4005200Eu) = 0xC520u; /* UNLOCK */
    HALFWORD(0x4005200Eu) = 0xD928u;
    HALFWORD(0x40052000u) &= (uint16_t)~1u; /* STCTRLH.WDOGEN */
#elif defined(WDOG32)
    if (MCU_REGISTER(WDOG32) & 1u << 13) { /* CS.CMD32EN says how wide the key is. */
        MCU_REGISTER(WDOG32 + 4u) = 0xD928C520u;
    } else {
        MCU_REGISTER(WDOG32 + 4u) = 0xC520u;
        MCU_REGISTER(WDOG32 + 4u) = 0xD928u;
    }
    MCU_REGISTER(WDOG32 + 8u) = 0xFFFFu;                                  /* TOVAL */
    MCU_REGISTER(WDOG32) = (MCU_REGISTER(WDOG32) & ~(1u << 7)) | 1u << 5; /* not EN, and UPDATE */
#endif
}

/* Nordic's chips lock themselves at reset unless both UICR and the firmware say otherwise. */
static void keep_debug_port_open(void)
{
#if defined(MCU_BOARD_HAS_NRF52_LOCK)
    if ((MCU_REGISTER(0x10001208u) & 0xFFu) == 0x5Au) {
        MCU_REGISTER(0x40000558u) = 0x5Au;
    }
#elif defined(MCU_BOARD_HAS_NRF53_LOCK)
    MCU_REGISTER(0x50006544u) = MCU_REGISTER(0x00FF8000u);
    MCU_REGISTER(0x5000654Cu) = MCU_REGISTER(0x00FF801Cu);
#elif defined(MCU_BOARD_HAS_NRF91_LOCK)
    if (MCU_REGISTER(0x00FF8000u) == 0x50FA50FAu) {
        MCU_REGISTER(0x50039E10u) = 0x5Au;
    }
    if (MCU_REGISTER(0x00FF802Cu) == 0x50FA50FAu) {
        MCU_REGISTER(0x50039E00u) = 0x5Au;
    }
#elif defined(TAMPC)
    /* DBGEN, NIDEN, SPIDEN and SPNIDEN. UICR has locked those that it wants shut. */
    for (uint32_t control = TAMPC + 0x500u; control < TAMPC + 0x520u; control += 8u) {
        if (!(MCU_REGISTER(control) & 2u)) {
            MCU_REGISTER(control) = 0x50FA00F0u; /* Lifts the write protection. */
            MCU_REGISTER(control) = 0x50FA0001u;
        }
    }
#endif
}

void mcu_chip_early_init(void)
{
    stop_watchdog();
    keep_debug_port_open();
}

static inline void order_accesses(void)
{
    __asm__ volatile("dmb" ::: "memory");
}

/* The start-up code starts SysTick only if the cycle counter does not run. */
static uint32_t read_ticks(void)
{
    if (SYST_CSR & 1u) {
        return read_timer();
    }
#if __ARM_ARCH_ISA_THUMB >= 2
    return DWT_CYCCNT;
#else
    return 0;
#endif
}

void mcu_chip_init(void)
{
    SYST_CSR = 0;
    mcu_mailbox.request_bytes = 0;
    mcu_mailbox.reply_bytes = 0;
    order_accesses();
    mcu_mailbox.magic = MAILBOX_MAGIC;
}

/* It never sleeps, since many chips then shut the probe out of RAM. */
int mcu_chip_read(void)
{
    uint32_t size;
    while ((size = mcu_mailbox.request_bytes) == 0) {
        mcu_mailbox.magic = MAILBOX_MAGIC;
        mcu_mailbox.ticks = read_ticks();
    }
    order_accesses();
    const uint8_t byte = mcu_mailbox.request[bytes_taken++];
    if (bytes_taken >= size || bytes_taken == SLOT_BYTES) {
        bytes_taken = 0;
        order_accesses();
        mcu_mailbox.request_bytes = 0;
    }
    return byte;
}

void mcu_chip_write(const uint8_t *data, size_t size)
{
    while (mcu_mailbox.reply_bytes != 0) {
        mcu_mailbox.magic = MAILBOX_MAGIC;
    }
    order_accesses();
    for (size_t i = 0; i < size; i++) {
        mcu_mailbox.reply[i] = data[i];
    }
    order_accesses();
    mcu_mailbox.reply_bytes = size;
}
