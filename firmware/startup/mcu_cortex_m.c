/* From reset to the runner, on any Cortex-M. */
#include <stdbool.h>

#include "mcu_chip.h"
#include "mcu_runner.h"

#define DWT_CTRL MCU_REGISTER(0xE0001000u)
#define DWT_CYCCNT MCU_REGISTER(0xE0001004u)
#define SCB_AIRCR MCU_REGISTER(0xE000ED0Cu)
#define SCB_CPACR MCU_REGISTER(0xE000ED88u)
#define DCB_DEMCR MCU_REGISTER(0xE000EDFCu)

#define CTRL_CYCCNTENA (1u << 0)
#define AIRCR_SYSTEM_RESET 0x05FA0004u
#define CPACR_FPU_FULL_ACCESS (0xFu << 20)
#define DEMCR_TRCENA (1u << 24)

/* From the linker script. */
extern uint32_t mcu_stack_top[], mcu_data_start[], mcu_data_end[], mcu_bss_start[], mcu_bss_end[];
extern const uint32_t mcu_data_image[];

void mcu_startup(void);

static void enable_fpu(void)
{
#ifdef __ARM_FP
    SCB_CPACR |= CPACR_FPU_FULL_ACCESS;
    __asm__ volatile("dsb\n\tisb" ::: "memory");
#endif
}

static void init_statics(void)
{
    const uint32_t *from = mcu_data_image;
    for (uint32_t *to = mcu_data_start; (uintptr_t)to < (uintptr_t)mcu_data_end; to++) {
        *to = *from++;
    }
    for (uint32_t *to = mcu_bss_start; (uintptr_t)to < (uintptr_t)mcu_bss_end; to++) {
        *to = 0;
    }
}

/* Returns whether it counts. Cores without Thumb-2 have none, and an emulator's stands still. */
static bool start_cycle_counter(void)
{
#if __ARM_ARCH_ISA_THUMB >= 2
    DCB_DEMCR |= DEMCR_TRCENA;
    DWT_CTRL |= CTRL_CYCCNTENA;
    const uint32_t before = DWT_CYCCNT;
    return DWT_CYCCNT != before;
#else
    return false;
#endif
}

static uint32_t read_cycle_counter(void)
{
    return DWT_CYCCNT;
}

/* Not inlined, so that no use of a floating-point register can move ahead of enable_fpu. */
__attribute__((noinline)) static void run(void)
{
    init_statics();
    mcu_chip_init();
    const mcu_runner_port_t port = {
        .read = mcu_chip_read,
        .write = mcu_chip_write,
        .cycles = start_cycle_counter() ? read_cycle_counter : NULL,
    };
    mcu_runner_serve(&mcu_runner_model, &port);
}

/* After a fault. The host's next request finds no session, so it need not wait for a timeout. */
static void restart(void)
{
    SCB_AIRCR = AIRCR_SYSTEM_RESET;
    for (;;) {
    }
}

void mcu_startup(void)
{
    enable_fpu();
    run();
    restart();
}

/* Nothing enables an interrupt or a configurable fault, so the table ends at HardFault. */
__attribute__((used, section(".vectors"))) static const struct {
    uint32_t *stack_top;
    void (*reset)(void);
    void (*nmi)(void);
    void (*hard_fault)(void);
} vectors = {mcu_stack_top, mcu_startup, restart, restart};
