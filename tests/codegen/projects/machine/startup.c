/* Starts main on QEMU's mps2-an386, which loads the variables itself, and exits with its status. */
#include <stdint.h>

int main(void);

static void leave(int status)
{
    const uint32_t block[] = {0x20026, (uint32_t)status}; /* for SYS_EXIT_EXTENDED */
    __asm__ volatile("mov r1, %0; movs r0, #0x20; bkpt 0xab" : : "r"(block) : "r0", "r1", "memory");
}

static void fault(void)
{
    leave(99);
}

void reset(void)
{
    *(volatile uint32_t *)0xE000ED88 = 0xFu << 20; /* the FPU */
    leave(main());
}

__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {
    (void (*)(void))0x20080000, reset, fault, fault};
