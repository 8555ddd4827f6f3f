/* Starts newlib on QEMU's Cortex-M4 board, so that an example's main.c runs there. Files and
 * printf reach this computer through semihosting. Your chip's own start-up code replaces this. */
#include <stdint.h>

#define STACK_TOP 0x20400000u
#define CPACR (*(volatile uint32_t *)0xE000ED88u)
#define FPU_FULL_ACCESS (0xFu << 20)

void _start(void);

static void reset(void)
{
    CPACR |= FPU_FULL_ACCESS;
    __asm__ volatile("dsb\n isb");
    _start();
}

__attribute__((section(".vectors"), used)) static const struct {
    uint32_t stack;
    void (*reset)(void);
} vectors = {STACK_TOP, reset};
