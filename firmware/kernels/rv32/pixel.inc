/* Dense and depthwise layers that make one pixel at a time, up to 16 channels at once. */
#ifndef MCU_RV32_PIXEL_INC
#define MCU_RV32_PIXEL_INC

#include "requantize.inc"

#define PIXEL_SUMS a4, a5, a6, a7, t0, t1, t2, s2, s3, s4, s5, s6, s7, s8, s9, s10
/* The arguments a1 and a2 bound the sources, and a3 is the output. */
#define PIXEL_NEXT a0
#define PIXEL_INPUT R_SHIFT
#define FRAME_PIXEL_CHANNEL FRAME_FREE

/* Requantises R_VALUE by the table's next scale. */
mcu_rv32_local_function mcu_rv32_next_channel
    mcu_rv32_load_scale 0
    addi    R_TABLE, R_TABLE, 8
    bgez    R_SCALE, 1f
    srai    R_ADDEND, R_SHIFT, 5
    mcu_rv32_requantize R_VALUE
    ret
1:  sw      ra, (FRAME_FREE + 4)(sp)
    call    mcu_rv32_rescale
    lw      ra, (FRAME_FREE + 4)(sp)
    ret
mcu_rv32_end_function mcu_rv32_next_channel

/* Calls `action` with the number and the register of each channel. */
.macro mcu_rv32_each_sum action
    .set .Lchannel, 0
    .irp sum, PIXEL_SUMS
        .if .Lchannel < .Lchannels
            \action \sum
        .endif
        .set .Lchannel, .Lchannel + 1
    .endr
.endm

/* The same for each two channels. The last may be alone. */
.macro mcu_rv32_each_two action, even, odd, others:vararg
    .if .Lchannel < .Lchannels
        \action \even, \odd
        .set .Lchannel, .Lchannel + 2
        .ifnb \others
            mcu_rv32_each_two \action, \others
        .endif
    .endif
.endm

.macro mcu_rv32_load_bias sum
    lw      \sum, (4 + 4 * .Lchannel)(R_TABLE)
.endm

/* Leaves the block's first channel in ra as well. */
.macro mcu_rv32_open_block
    lw      ra, 0(R_TABLE)
    mcu_rv32_each_sum mcu_rv32_load_bias
    sw      ra, FRAME_PIXEL_CHANNEL(sp)
    addi    R_TABLE, R_TABLE, 4 + 4 * .Lchannels
    mv      PIXEL_NEXT, a1
.endm

.macro mcu_rv32_store_channel sum
    mv      R_VALUE, \sum
    call    mcu_rv32_next_channel
    sb      R_VALUE, .Lchannel(a0)
.endm

.macro mcu_rv32_close_block
    lw      a0, FRAME_PIXEL_CHANNEL(sp)
    addi    R_TABLE, R_TABLE, 3
    andi    R_TABLE, R_TABLE, -4
    add     a0, a0, a3
    mcu_rv32_each_sum mcu_rv32_store_channel
.endm

/* With int4 weights, a byte is 16 * odd + even + 8, and the even channel takes it as it stands. */
#define DENSE_INPUTS_TOTAL R_SCALE

.macro mcu_rv32_dense_products even, odd
    .set .Lboth, .Lchannel + 1 < .Lchannels
    lb      R_VALUE, (.Lweights + (.Lchannel >> .Lnibbles))(R_TABLE)
    .if .Lboth && .Lnibbles
        srai    R_ADDEND, R_VALUE, 4
    .elseif .Lboth
        lb      R_ADDEND, (.Lweights + .Lchannel + 1)(R_TABLE)
    .endif
    mul     R_VALUE, R_VALUE, PIXEL_INPUT
    .if .Lboth
        mul     R_ADDEND, R_ADDEND, PIXEL_INPUT
    .endif
    add     \even, \even, R_VALUE
    .if .Lboth
        add     \odd, \odd, R_ADDEND
    .endif
.endm

.macro mcu_rv32_dense_separate even, odd
    sub     \even, \even, DENSE_INPUTS_TOTAL
    .if .Lchannel + 1 < .Lchannels
        slli    R_VALUE, \odd, 4
        sub     \even, \even, R_VALUE
    .endif
.endm

.macro mcu_rv32_dense_inputs count
    .set .Linput, 0
    .set .Lweights, 0
    .rept \count
        lb      PIXEL_INPUT, .Linput(PIXEL_NEXT)
        .set .Lchannel, 0
        mcu_rv32_each_two mcu_rv32_dense_products, PIXEL_SUMS
        .if .Lnibbles
            add     DENSE_INPUTS_TOTAL, DENSE_INPUTS_TOTAL, PIXEL_INPUT
        .endif
        .set .Linput, .Linput + 1
        .set .Lweights, .Lweights + ((.Lchannels + .Lnibbles) >> .Lnibbles)
    .endr
    addi    PIXEL_NEXT, PIXEL_NEXT, \count
    addi    R_TABLE, R_TABLE, .Lweights
.endm

/* An mcu_rv32_dense_t. */
.macro mcu_rv32_dense symbol, channels, nibbles
    .set .Lchannels, \channels
    .set .Lnibbles, \nibbles

    mcu_rv32_enter_filters \symbol
1:  mcu_rv32_open_block
    .if \nibbles
        li      DENSE_INPUTS_TOTAL, 0
    .endif
    sub     ra, a2, a1
    andi    ra, ra, -4
    beqz    ra, 3f
    add     ra, ra, a1
2:  mcu_rv32_dense_inputs 4
    bne     PIXEL_NEXT, ra, 2b
    beq     PIXEL_NEXT, a2, 4f
3:  mcu_rv32_dense_inputs 1
    bne     PIXEL_NEXT, a2, 3b
4:  .if \nibbles
        slli    DENSE_INPUTS_TOTAL, DENSE_INPUTS_TOTAL, 3
        .set .Lchannel, 0
        mcu_rv32_each_two mcu_rv32_dense_separate, PIXEL_SUMS
    .endif
    mcu_rv32_close_block
    mcu_rv32_leave_filters \symbol, 1b
.endm

.macro mcu_rv32_tap_product sum
    lb      R_VALUE, .Lchannel(PIXEL_INPUT)
    lb      R_ADDEND, .Lchannel(R_TABLE)
    mul     R_VALUE, R_VALUE, R_ADDEND
    add     \sum, \sum, R_VALUE
.endm

/* An mcu_rv32_taps_t. */
.macro mcu_rv32_depthwise_pixel symbol, channels
    .set .Lchannels, \channels

    mcu_rv32_enter_filters \symbol
1:  mcu_rv32_open_block
2:  lw      PIXEL_INPUT, 0(PIXEL_NEXT)
    addi    PIXEL_NEXT, PIXEL_NEXT, 4
    add     PIXEL_INPUT, PIXEL_INPUT, ra
    mcu_rv32_each_sum mcu_rv32_tap_product
    addi    R_TABLE, R_TABLE, \channels
    bne     PIXEL_NEXT, a2, 2b
    mcu_rv32_close_block
    mcu_rv32_leave_filters \symbol, 1b
.endm

#endif
