/* What boot ROMs and flash controllers read on either side of the vector table. */
#include "mcu_board.h"

    .syntax unified
    .thumb

#ifdef MCU_BOARD_HAS_BOOT2
/* The second stage of an RP2040's boot, which runs from RAM. It maps flash with the serial read
 * command 03h, which is slow, and which every flash chip has. */
    .equ SSI, 0x18000000
    .equ CTRLR0, 0x00
    .equ CTRLR1, 0x04
    .equ SSIENR, 0x08
    .equ BAUDR, 0x14
    .equ SPI_CTRLR0, 0xF4
    .equ SCB_VTOR, 0xE000ED08
    .equ CLOCK_DIVISOR, 4
    .equ READ_WORDS, 31 << 16 | 3 << 8              /* DFS_32, and TMOD as for an EEPROM */
    .equ READ_COMMAND, 0x03 << 24 | 2 << 8 | 6 << 2 /* of 8 bits, with an address of 24 */

    .section .before_vectors, "ax"
    .balign 4
    ldr r0, =SSI
    movs r1, #0
    str r1, [r0, #SSIENR] /* It takes settings only while it is off. */
    str r1, [r0, #CTRLR1]
    ldr r1, =READ_WORDS
    str r1, [r0, #CTRLR0]
    ldr r1, =READ_COMMAND
    movs r2, #SPI_CTRLR0
    str r1, [r0, r2]
    movs r1, #CLOCK_DIVISOR
    str r1, [r0, #BAUDR]
    movs r1, #1
    str r1, [r0, #SSIENR]

    ldr r0, =mcu_vectors
    ldr r1, =SCB_VTOR
    str r0, [r1]
    ldr r1, [r0]
    msr msp, r1
    ldr r1, [r0, #4]
    bx r1
    .ltorg
    .org 256 /* The last word gets a CRC, after linking. */
#endif

#ifdef MCU_BOARD_HAS_MAILBOX
    .equ VECTOR_BYTES, 64

    .section .after_vectors, "a"
    .balign 4
#ifdef MCU_BOARD_HAS_IMAGE_DEFINITION
/* An RP2350's block: its start, a secure Arm executable, the last item, a link to itself, its end. */
    .word 0xFFFFDED3, 0x10210142, 0x000001FF, 0, 0xAB123579
#endif
/* Many chips take their lock and watchdog settings from flash below 0x500, where code could lock
 * one for good. Erased flash leaves them off, except that it secures a Kinetis. */
#ifdef MCU_BOARD_HAS_FLASH_SECURITY
    .org 0x40C - VECTOR_BYTES, 0xFF
    .byte 0xFE
#endif
    .org 0x500 - VECTOR_BYTES, 0xFF
#endif
