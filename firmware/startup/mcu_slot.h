/* The slot for a blob that the host sends: the RAM that the image leaves, or else the flash. */
#ifndef MCU_SLOT_H
#define MCU_SLOT_H

#include "mcu_board.h"
#include "mcu_chip.h"
#include "mcu_frame.h"

/* From the linker script. */
extern uint8_t mcu_spare_ram[], mcu_spare_ram_end[];
extern uint8_t mcu_spare_slower_ram[], mcu_spare_slower_ram_end[];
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

static uint8_t *slot_in_ram(size_t bytes)
{
    if (has_room(mcu_spare_ram, mcu_spare_ram_end, bytes)) {
        return mcu_spare_ram;
    }
#ifdef MCU_BOARD_HAS_SLOWER_RAM
    if (has_room(mcu_spare_slower_ram, mcu_spare_slower_ram_end, bytes)) {
        return mcu_spare_slower_ram;
    }
#endif
    return NULL;
}

static const void *store_in_slot(size_t total, size_t offset, const uint8_t *data, size_t size)
{
    uint8_t *const slot = slot_in_ram(total);

    if (slot != NULL) {
        for (size_t i = 0; i < size; i++) {
            slot[offset + i] = data[i];
        }
        return slot;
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
