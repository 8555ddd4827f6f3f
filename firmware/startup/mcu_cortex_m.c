/* From reset to the runner, on any Cortex-M. */
#include <stdbool.h>

#include "mcu_board.h"
#include "mcu_chip.h"
#include "mcu_ram.h"
#include "mcu_runner.h"
#include "mcu_slot.h"

#define DWT_CTRL MCU_REGISTER(0xE0001000u)
#define DWT_CYCCNT MCU_REGISTER(0xE0001004u)
#define NVIC_ISER(word) MCU_REGISTER(0xE000E100u + 4u * (word))
#define NVIC_ICER(word) MCU_REGISTER(0xE000E180u + 4u * (word))
#define NVIC_ICPR(word) MCU_REGISTER(0xE000E280u + 4u * (word))
#define SCB_VTOR MCU_REGISTER(0xE000ED08u)
#define SCB_AIRCR MCU_REGISTER(0xE000ED0Cu)
#define SCB_CCR MCU_REGISTER(0xE000ED14u)
#define SCB_CFSR MCU_REGISTER(0xE000ED28u)
#define SCB_BFAR MCU_REGISTER(0xE000ED38u)
#define SCB_CLIDR MCU_REGISTER(0xE000ED78u)
#define SCB_CCSIDR MCU_REGISTER(0xE000ED80u)
#define SCB_CSSELR MCU_REGISTER(0xE000ED84u)
#define SCB_CPACR MCU_REGISTER(0xE000ED88u)
#define DCB_DEMCR MCU_REGISTER(0xE000EDFCu)
#define SCB_ICIALLU MCU_REGISTER(0xE000EF50u)
#define SCB_DCISW MCU_REGISTER(0xE000EF60u)
#ifdef __ARM_FEATURE_MVE
#define DTCMCR MCU_REGISTER(0xE001E014u)
#else
#define DTCMCR MCU_REGISTER(0xE000EF94u)
#endif
#define DTCM 0x20000000u

#define CTRL_CYCCNTENA (1u << 0)
#define AIRCR_SYSTEM_RESET 0x05FA0004u
#define CCR_UNALIGN_TRP (1u << 3)
#define CCR_DC (1u << 16)
#define CCR_IC (1u << 17)
#define CCR_LOB (1u << 19)
#define CLIDR_INSTRUCTION_CACHE (1u << 0)
#define CLIDR_DATA_CACHE (1u << 1)
#define CSSELR_DATA_CACHE 0u
#define CFSR_STKERR (1u << 12)
#define CPACR_FPU_FULL_ACCESS (0xFu << 20)
#define DEMCR_TRCENA (1u << 24)
#define DTCMCR_EN (1u << 0)
#define IMAGE_MARK 0x5455434Du /* "MCUT" */

/* From the linker script. */
extern const uint32_t mcu_vectors[];

void mcu_startup(void);

/* A bootloader may have kept its own. Where a core cannot move them, it must forward exceptions. */
static void claim_vectors(void)
{
#if MCU_BOARD_APPLICATION_OFFSET || defined(MCU_BOARD_HAS_MAILBOX)
    SCB_VTOR = (uint32_t)(uintptr_t)mcu_vectors;
#endif
}

static inline void synchronize(void)
{
    __asm__ volatile("dsb\n\tisb" ::: "memory");
}

/* A bootloader may have left them trapped. */
static void allow_unaligned_accesses(void)
{
#if MCU_BOARD_APPLICATION_OFFSET && defined(__ARM_FEATURE_UNALIGNED)
    SCB_CCR &= ~CCR_UNALIGN_TRP;
    synchronize();
#endif
}

static void enable_fpu(void)
{
#ifdef __ARM_FP
    SCB_CPACR |= CPACR_FPU_FULL_ACCESS;
    synchronize();
#endif
}

/* Without it, each round of a low-overhead loop pays for a branch. */
static void enable_loop_cache(void)
{
#ifdef __ARM_FEATURE_MVE
    SCB_CCR |= CCR_LOB;
    synchronize();
#endif
}

/* On both cores that have one, it has four ways and lines of 32 bytes. */
static void invalidate_data_cache(void)
{
    SCB_CSSELR = CSSELR_DATA_CACHE;
    synchronize();
    const uint32_t sets = (SCB_CCSIDR >> 13 & 0x7FFFu) + 1;
    for (uint32_t set = 0; set < sets; set++) {
        for (uint32_t way = 0; way < 4; way++) {
            SCB_DCISW = way << 30 | set << 5;
        }
    }
}

/* A probe may not see into the data cache, so a mailbox needs it off, or a place in DTCM. */
static bool may_cache_data(void)
{
#ifdef MCU_BOARD_HAS_MAILBOX
    const uint32_t control = DTCMCR, bytes = 512u << (control >> 3 & 0xFu);
    return control & DTCMCR_EN && (uintptr_t)mcu_stack_top - DTCM < bytes / 2u;
#else
    return true;
#endif
}

/* A cache holds junk until it is invalidated. But one that a bootloader or the driver has turned on
 * may hold the only copy of some data, and is left alone. */
static void enable_caches(void)
{
    const uint32_t present = MCU_BOARD_CORE_MAY_HAVE_CACHES ? SCB_CLIDR : 0;

    if (present & CLIDR_INSTRUCTION_CACHE && !(SCB_CCR & CCR_IC)) {
        SCB_ICIALLU = 0;
        synchronize();
        SCB_CCR |= CCR_IC;
        synchronize();
    }
    if (present & CLIDR_DATA_CACHE && !(SCB_CCR & CCR_DC) && may_cache_data()) {
        invalidate_data_cache();
        synchronize();
        SCB_CCR |= CCR_DC;
        synchronize();
    }
}

/* Cores without Thumb-2 have none. */
static void enable_cycle_counter(void)
{
#if __ARM_ARCH_ISA_THUMB >= 2
    DCB_DEMCR |= DEMCR_TRCENA;
    DWT_CTRL |= CTRL_CYCCNTENA;
#endif
}

/* Returns whether it counts. An emulator's stands still. */
static bool start_cycle_counter(void)
{
    enable_cycle_counter();
#if __ARM_ARCH_ISA_THUMB >= 2
    const uint32_t before = DWT_CYCCNT;
    return DWT_CYCCNT != before;
#else
    return false;
#endif
}

/* A debugger may stop the counter as it leaves. All that is timed comes after some reply. */
static void write_reply(const uint8_t *data, size_t size)
{
    enable_cycle_counter();
    mcu_chip_write(data, size);
}

static uint32_t read_cycle_counter(void)
{
    return DWT_CYCCNT;
}

static uint32_t read_stack_use(void)
{
    uintptr_t in_use;
    __asm__ volatile("mov %0, sp" : "=r"(in_use));
    return repaint_stack(in_use);
}

void mcu_sleep_until(uint32_t interrupt)
{
    const uint32_t word = interrupt / 32, bit = 1u << interrupt % 32;

    __asm__ volatile("cpsid i" ::: "memory");
    NVIC_ISER(word) = bit;
    __asm__ volatile("dsb\n\twfi" ::: "memory");
    NVIC_ICER(word) = bit;
    NVIC_ICPR(word) = bit;
    __asm__ volatile("dsb\n\tisb\n\tcpsie i" ::: "memory");
}

/* Not inlined, so that no use of a floating-point register can move ahead of enable_fpu. */
__attribute__((noinline)) static void run(void)
{
    init_statics();
    mcu_chip_init();
    enable_caches();
    const mcu_runner_port_t port = {
        .read = mcu_chip_read,
        .write = write_reply,
        .cycles = start_cycle_counter() ? read_cycle_counter : mcu_chip_start_timer(),
        .stack_use = read_stack_use,
        .store = store_in_slot,
    };
    mcu_runner_serve(&mcu_runner_model, &port);
}

static void restart(void)
{
    SCB_AIRCR = AIRCR_SYSTEM_RESET;
    for (;;) {
    }
}

/* Cores without Thumb-2 record no cause. */
__attribute__((used)) static void report_fault(uint32_t instruction, bool has_frame)
{
    uint32_t cause = has_frame ? 0 : CFSR_STKERR, address = 0;
#if __ARM_ARCH_ISA_THUMB >= 2
    cause |= SCB_CFSR;
    address = SCB_BFAR;
#endif
    mcu_runner_report_fault(instruction, cause, address);
    restart();
}

/* Takes the PC from the exception's frame, if that fitted the stack. Nothing returns from here, so
 * the report starts the stack afresh, and works after an overflow too. */
__attribute__((naked)) static void hard_fault(void)
{
    __asm__ volatile(".syntax unified\n"
                     "    movs r0, #0\n"
                     "    movs r1, #0\n"
                     "    mrs r2, msp\n"
                     "    ldr r3, =mcu_stack_bottom\n"
                     "    cmp r2, r3\n"
                     "    blo 1f\n"
                     "    ldr r3, =mcu_stack_top\n"
                     "    cmp r2, r3\n"
                     "    bhs 1f\n"
                     "    ldr r0, [r2, #24]\n"
                     "    movs r1, #1\n"
                     "1:  ldr r3, =mcu_stack_top\n"
                     "    msr msp, r3\n"
                     "    bl report_fault\n"
                     "    .ltorg\n");
}

__attribute__((weak)) void mcu_chip_early_init(void)
{
}

void mcu_startup(void)
{
    mcu_chip_early_init();
    claim_vectors();
    allow_unaligned_accesses();
    enable_fpu();
    enable_loop_cache();
    run();
    restart();
}

__attribute__((weak)) void mcu_systick_handler(void)
{
    restart();
}

/* No interrupt is taken and no configurable fault is enabled, so the table ends at SysTick. */
__attribute__((used, section(".vectors"))) static const struct {
    uint32_t *stack_top;
    void (*reset)(void);
    void (*nmi)(void);
    void (*hard_fault)(void);
    uint32_t unused[8];
    uint32_t mark; /* In the place of DebugMonitor. It tells this image from a bootloader. */
    uint32_t also_unused[2];
    void (*systick)(void);
} vectors = {mcu_stack_top, mcu_startup, restart, hard_fault,
             {0},           IMAGE_MARK,  {0},     mcu_systick_handler};
