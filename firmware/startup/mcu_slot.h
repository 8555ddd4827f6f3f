/* The slot for a blob that the host sends: the RAM that the image leaves, or else the flash. */
#ifndef MCU_SLOT_H
#define MCU_SLOT_H

#include "mcu_chip.h"
#include "mcu_frame.h"

/* From the linker script. */
extern uint8_t mcu_spare_ram[], mcu_spare_ram_end[];
extern const uint8_t mcu_spare_flash[], mcu_spare_flash_end[];

__attribute__((weak)) bool mcu_chip_program(uintptr_t address, uint32_t word)
{
    (void)address;
    (void)word;
    return false;
}

static bool has_room(const uint8_t *start, const uint8_t *end, size_t bytes)
{
    return (uintptr_t)start <= (uintptr_t)end && bytes <= (uintptr_t)end - (uintptr_t)start;
}

static const void *store_in_slot(size_t total, size_t offset, const uint8_t *data, size_t size)
{
    if (has_room(mcu_spare_ram, mcu_spare_ram_end, total)) {
        for (size_t i = 0; i < size; i++) {
            mcu_spare_ram[offset + i] = data[i];
        }
        return mcu_spare_ram;
    }
    if (!has_room(mcu_spare_flash, mcu_spare_flash_end, total)) {
        return NULL;
    }
    for (size_t i = 0; i < size; i += 4) {
        if (!mcu_chip_program((uintptr_t)mcu_spare_flash + offset + i,
                              mcu_frame_get(data + i, 4))) {
            return NULL;
        }
    }
    return mcu_spare_flash;
}

#endif
