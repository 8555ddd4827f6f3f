/* Int8 maximum and average pooling, up to eight channels at once. */
#ifndef MCU_RV32_POOL_INC
#define MCU_RV32_POOL_INC

#include "function.inc"

#define POOL_TOTALS s2, s3, s4, s5, s6, s7, s8, s9
#define POOL_POINTER a0
#define POOL_LINES a1
#define POOL_LINES_END a2
#define POOL_OFFSET a3
#define POOL_LINE_BYTES a4
#define POOL_PIXELS a5
#define POOL_OUTPUT a6
#define POOL_NEXT_LINE a7
#define POOL_STOP t0
#define POOL_CHANNELS_LEFT t1
#define POOL_LAST_CHANNEL t2
#define POOL_TAP_BYTES t3
#define POOL_STEP_BYTES t4
#define POOL_LOW t5
#define POOL_HIGH t6
#define POOL_VALUE s0
#define POOL_SIGN s1
#define POOL_COUNT s10
#define POOL_HALF_COUNT s11

.macro mcu_rv32_each_total action
    .set .Lchannel, 0
    .irp total, POOL_TOTALS
        .if .Lchannel < .Lchannels
            \action \total
        .endif
        .set .Lchannel, .Lchannel + 1
    .endr
.endm

.macro mcu_rv32_pool_start total
    .if .Laverages
        li      \total, 0
    .else
        mv      \total, POOL_LOW
    .endif
.endm

.macro mcu_rv32_pool_tap total
    lb      POOL_VALUE, .Lchannel(POOL_POINTER)
    .if .Laverages
        add     \total, \total, POOL_VALUE
    .else
        mcu_rv32_at_least \total, POOL_VALUE
    .endif
.endm

.macro mcu_rv32_pool_store total
    .if .Laverages
        /* Adds half the count, with the sum's sign. */
        srai    POOL_SIGN, \total, 31
        xor     POOL_VALUE, POOL_HALF_COUNT, POOL_SIGN
        sub     \total, \total, POOL_SIGN
        add     \total, \total, POOL_VALUE
        div     \total, \total, POOL_COUNT
        mcu_rv32_at_least \total, POOL_LOW
    .endif
    mcu_rv32_at_most \total, POOL_HIGH
    sb      \total, .Lchannel(POOL_OUTPUT)
.endm

/* An mcu_rv32_pool_t. The last block of channels ends with the pixel, and may repeat some. */
.macro mcu_rv32_pool symbol, channels, averages
    .set .Lchannels, \channels
    .set .Laverages, \averages

    mcu_rv32_enter \symbol
    lw      POOL_LAST_CHANNEL, 0(a0)
    lw      POOL_TAP_BYTES, 4(a0)
    lw      POOL_STEP_BYTES, 8(a0)
    lw      POOL_LOW, 12(a0)
    lw      POOL_HIGH, 16(a0)
    .if \averages
        sub     POOL_COUNT, POOL_LINES_END, POOL_LINES
        srli    POOL_COUNT, POOL_COUNT, 2
        mul     POOL_COUNT, POOL_COUNT, a4
        srli    POOL_HALF_COUNT, POOL_COUNT, 1
    .endif
    mul     POOL_LINE_BYTES, a4, POOL_TAP_BYTES
    addi    POOL_LAST_CHANNEL, POOL_LAST_CHANNEL, -\channels
    sub     POOL_STEP_BYTES, POOL_STEP_BYTES, POOL_LAST_CHANNEL
    li      ra, \channels

1:  mv      POOL_CHANNELS_LEFT, POOL_LAST_CHANNEL
2:  mv      POOL_NEXT_LINE, POOL_LINES
    mcu_rv32_each_total mcu_rv32_pool_start
3:  lw      POOL_POINTER, 0(POOL_NEXT_LINE)
    addi    POOL_NEXT_LINE, POOL_NEXT_LINE, 4
    add     POOL_POINTER, POOL_POINTER, POOL_OFFSET
    add     POOL_STOP, POOL_POINTER, POOL_LINE_BYTES
4:  mcu_rv32_each_total mcu_rv32_pool_tap
    add     POOL_POINTER, POOL_POINTER, POOL_TAP_BYTES
    bne     POOL_POINTER, POOL_STOP, 4b
    bne     POOL_NEXT_LINE, POOL_LINES_END, 3b
    mcu_rv32_each_total mcu_rv32_pool_store

    beqz    POOL_CHANNELS_LEFT, 5f
    mv      POOL_VALUE, POOL_CHANNELS_LEFT
    mcu_rv32_at_most POOL_VALUE, ra
    sub     POOL_CHANNELS_LEFT, POOL_CHANNELS_LEFT, POOL_VALUE
    add     POOL_OFFSET, POOL_OFFSET, POOL_VALUE
    add     POOL_OUTPUT, POOL_OUTPUT, POOL_VALUE
    j       2b
5:  addi    POOL_PIXELS, POOL_PIXELS, -1
    add     POOL_OFFSET, POOL_OFFSET, POOL_STEP_BYTES
    addi    POOL_OUTPUT, POOL_OUTPUT, \channels
    bnez    POOL_PIXELS, 1b
    mcu_rv32_leave \symbol
.endm

#endif
