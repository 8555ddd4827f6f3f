/* What the start-up code of every architecture does with RAM. */
#ifndef MCU_RAM_H
#define MCU_RAM_H

#include <stdint.h>

/* From the linker script. */
extern uint32_t mcu_stack_top[], mcu_data_start[], mcu_data_end[], mcu_bss_start[], mcu_bss_end[];
extern uint32_t mcu_stack_bottom[];
extern const uint32_t mcu_data_image[];

static inline void init_statics(void)
{
    const uint32_t *from = mcu_data_image;
    for (uint32_t *to = mcu_data_start; (uintptr_t)to < (uintptr_t)mcu_data_end; to++) {
        *to = *from++;
    }
    for (uint32_t *to = mcu_bss_start; (uintptr_t)to < (uintptr_t)mcu_bss_end; to++) {
        *to = 0;
    }
}

/* Returns the stack's high-water mark, and repaints the part below `in_use`, the stack pointer. It
 * is inlined, since a frame of its own would lie in that part. */
static inline __attribute__((always_inline)) uint32_t repaint_stack(uintptr_t in_use)
{
    const uint32_t paint = 0xC5A17E93u;
    volatile uint32_t *word = mcu_stack_bottom;

    while ((uintptr_t)word < in_use && *word == paint) {
        word++;
    }
    const uint32_t bytes = (uintptr_t)mcu_stack_top - (uintptr_t)word;
    while ((uintptr_t)word < in_use) {
        *word++ = paint;
    }
    return bytes;
}

#endif
