/* What the drivers of the STM32 series share. */
#ifndef MCU_STM32_H
#define MCU_STM32_H

#include <stdint.h>

#define MODE_ALTERNATE 2u
#define PULL_UP 1u

/* A peripheral ignores writes just after its clock starts, so this reads the enable back. */
static void enable_clock(volatile uint32_t *enables, uint32_t bit)
{
    *enables |= bit;
    (void)*enables;
}

static void set_field(volatile uint32_t *word, uint32_t index, uint32_t width, uint32_t value)
{
    *word = (*word & ~(((1u << width) - 1) << index * width)) | value << index * width;
}

#endif
