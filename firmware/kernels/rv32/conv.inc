/* Int8 convolution of up to four pixels by four channels, with two products in each multiply.
 *
 * A word of the tile is a + 65536 * b, for the same input of two pixels. Times a weight, it holds
 * both products, and there is room to add a second such word. An offset in each half keeps both
 * positive. The total of those words, and the total of their upper halves, give both pixels' sums. */
#ifndef MCU_RV32_CONV_INC
#define MCU_RV32_CONV_INC

#include "requantize.inc"

/* Fills the tile with `count` inputs of four pixels, and returns where it stopped. */
.macro mcu_rv32_gather_inputs count
    .set .Lat, 0
    .rept \count
        lb      t1, .Lat(a2)
        lb      t3, .Lat(a4)
        lb      t0, .Lat(a1)
        lb      t2, .Lat(a3)
        slli    t1, t1, 16
        slli    t3, t3, 16
        add     t0, t0, t1
        add     t2, t2, t3
        sw      t0, (8 * .Lat)(a0)
        sw      t2, (8 * .Lat + 4)(a0)
        .set .Lat, .Lat + 1
    .endr
    addi    a0, a0, 8 * \count
    .irp pixel, a1, a2, a3, a4
        addi    \pixel, \pixel, \count
    .endr
.endm

.macro mcu_rv32_gather symbol
    mcu_rv32_function \symbol
    add     a6, a1, a5
    andi    a5, a5, -4
    beqz    a5, 2f
    add     a5, a5, a1
1:  mcu_rv32_gather_inputs 4
    bne     a1, a5, 1b
    beq     a1, a6, 3f
2:  mcu_rv32_gather_inputs 1
    bne     a1, a6, 2b
3:  ret
    mcu_rv32_end_function \symbol
.endm

/* For each channel: its number, then the two totals of each pair of pixels. */
#define CONV_CHANNEL_0 0, a4, a5, a6, a7
#define CONV_CHANNEL_1 1, t0, t1, t2, s2
#define CONV_CHANNEL_2 2, s3, s4, s5, s6
#define CONV_CHANNEL_3 3, s7, s8, s9, s10
/* While it sums. a0 to a3 have two inputs of both pairs, and afterwards the pixels' outputs. */
#define CONV_WEIGHT_0 R_SCALE
#define CONV_WEIGHT_1 R_SHIFT
#define CONV_TILE R_HIGH
#define CONV_TILE_END ra
#define CONV_OFFSETS R_LOW
#define FRAME_CONV_FILTERS FRAME_FREE
#define FRAME_CONV_TILE (FRAME_FREE + 4)
#define FRAME_CONV_TILE_END (FRAME_FREE + 8)
#define FRAME_CONV_OUTPUTS (FRAME_FREE + 12)
#define FRAME_CONV_CHANNEL (FRAME_FREE + 16)

.macro mcu_rv32_conv_each_channel action
    \action CONV_CHANNEL_0
    .if .Lchannels > 1
        \action CONV_CHANNEL_1
    .endif
    .if .Lchannels > 2
        \action CONV_CHANNEL_2
    .endif
    .if .Lchannels > 3
        \action CONV_CHANNEL_3
    .endif
.endm

.macro mcu_rv32_conv_start channel, whole_ab, upper_ab, whole_cd, upper_cd
    lw      \upper_ab, (4 + 4 * \channel)(R_TABLE)
    slli    \whole_ab, \upper_ab, 16
    add     \whole_ab, \whole_ab, \upper_ab
    .if .Lpairs == 2
        mv      \upper_cd, \upper_ab
        mv      \whole_cd, \whole_ab
    .endif
.endm

.macro mcu_rv32_conv_pair first, second, whole, upper
    mul     R_VALUE, \first, CONV_WEIGHT_0
    mul     R_ADDEND, \second, CONV_WEIGHT_1
    add     R_VALUE, R_VALUE, CONV_OFFSETS
    add     R_VALUE, R_VALUE, R_ADDEND
    add     \whole, \whole, R_VALUE
    srli    R_VALUE, R_VALUE, 16
    add     \upper, \upper, R_VALUE
.endm

.macro mcu_rv32_conv_products channel, whole_ab, upper_ab, whole_cd, upper_cd
    .if .Lnibbles
        lb      CONV_WEIGHT_1, (.Lweights + \channel)(R_TABLE)
        slli    CONV_WEIGHT_0, CONV_WEIGHT_1, 28
        srai    CONV_WEIGHT_0, CONV_WEIGHT_0, 28
        srai    CONV_WEIGHT_1, CONV_WEIGHT_1, 4
    .else
        lb      CONV_WEIGHT_0, (.Lweights + 2 * \channel)(R_TABLE)
        lb      CONV_WEIGHT_1, (.Lweights + 2 * \channel + 1)(R_TABLE)
    .endif
    mcu_rv32_conv_pair a0, a2, \whole_ab, \upper_ab
    .if .Lpairs == 2
        mcu_rv32_conv_pair a1, a3, \whole_cd, \upper_cd
    .endif
.endm

/* Takes two inputs. `step` counts from the pointers. */
.macro mcu_rv32_conv_step step
    lw      a0, (16 * \step)(CONV_TILE)
    lw      a2, (16 * \step + 8)(CONV_TILE)
    .if .Lpairs == 2
        lw      a1, (16 * \step + 4)(CONV_TILE)
        lw      a3, (16 * \step + 12)(CONV_TILE)
    .endif
    .set .Lweights, .Lheader_bytes + \step * .Lstep_bytes
    mcu_rv32_conv_each_channel mcu_rv32_conv_products
.endm

.macro mcu_rv32_conv_store how, channel, whole, upper, first, second
    slli    R_VALUE, \upper, 16
    sub     \whole, \whole, R_VALUE
    \how    \whole
    sb      R_VALUE, \channel(\first)
    \how    \upper
    sb      R_VALUE, \channel(\second)
.endm

.macro mcu_rv32_conv_finish channel, whole_ab, upper_ab, whole_cd, upper_cd
    mcu_rv32_load_scale (8 * \channel)
    bltz    R_SCALE, .Lusual\@
    mcu_rv32_conv_store mcu_rv32_requantize_plainly, \channel, \whole_ab, \upper_ab, a0, a1
    .if .Lpairs == 2
        mcu_rv32_conv_store mcu_rv32_requantize_plainly, \channel, \whole_cd, \upper_cd, a2, a3
    .endif
    j       .Lstored\@
.Lusual\@:
    srai    R_ADDEND, R_SHIFT, 5
    mcu_rv32_conv_store mcu_rv32_requantize, \channel, \whole_ab, \upper_ab, a0, a1
    .if .Lpairs == 2
        mcu_rv32_conv_store mcu_rv32_requantize, \channel, \whole_cd, \upper_cd, a2, a3
    .endif
.Lstored\@:
.endm

/* An mcu_rv32_tile_t. With `nibbles`, a byte has a channel's weights for two inputs. */
.macro mcu_rv32_conv symbol, pairs, channels, nibbles
    .set .Lpairs, \pairs
    .set .Lchannels, \channels
    .set .Lnibbles, \nibbles
    .set .Lheader_bytes, 4 + 4 * \channels
    .set .Lstep_bytes, (2 - \nibbles) * \channels

    mcu_rv32_enter_filters \symbol
    sw      a0, FRAME_CONV_FILTERS(sp)
    sw      a1, FRAME_CONV_TILE(sp)
    sw      a2, FRAME_CONV_TILE_END(sp)
    sw      a3, FRAME_CONV_OUTPUTS(sp)
1:  lw      R_VALUE, 0(R_TABLE)
    lw      CONV_TILE, FRAME_CONV_TILE(sp)
    lw      CONV_TILE_END, FRAME_CONV_TILE_END(sp)
    sw      R_VALUE, FRAME_CONV_CHANNEL(sp)
    li      CONV_OFFSETS, 0x7FFF7FFF
    mcu_rv32_conv_each_channel mcu_rv32_conv_start

    /* An odd count of steps starts half-way through the loop. */
    sub     R_VALUE, CONV_TILE_END, CONV_TILE
    andi    R_VALUE, R_VALUE, 16
    beqz    R_VALUE, 2f
    addi    CONV_TILE, CONV_TILE, -16
    addi    R_TABLE, R_TABLE, -.Lstep_bytes
    j       3f
2:  mcu_rv32_conv_step 0
3:  mcu_rv32_conv_step 1
    addi    CONV_TILE, CONV_TILE, 32
    addi    R_TABLE, R_TABLE, 2 * .Lstep_bytes
    bne     CONV_TILE, CONV_TILE_END, 2b

    addi    R_TABLE, R_TABLE, .Lheader_bytes + 3
    andi    R_TABLE, R_TABLE, -4
    lw      ra, FRAME_CONV_FILTERS(sp)
    lw      R_ADDEND, FRAME_CONV_OUTPUTS(sp)
    lw      R_VALUE, FRAME_CONV_CHANNEL(sp)
    lw      R_LOW, 12(ra)
    lw      R_HIGH, 16(ra)
    .set .Lat, 0
    .irp output, a0, a1, a2, a3
        .if .Lat < 8 * \pairs
            lw      \output, .Lat(R_ADDEND)
            add     \output, \output, R_VALUE
        .endif
        .set .Lat, .Lat + 4
    .endr
    mcu_rv32_conv_each_channel mcu_rv32_conv_finish
    addi    R_TABLE, R_TABLE, 8 * \channels
    mcu_rv32_leave_filters \symbol, 1b
.endm

#endif
