/* Depthwise convolution with a channel in each of 16 lanes.
 *
 * VMULLB and VMULLT give the int16 products of the even and of the odd lanes. Two taps' products
 * are added while they are still int16, which halves the widening. Word `k` of the `i`th vector of
 * sums is then channel 4 * k + i, and narrowing puts the channels back in order.
 *
 * `packed` holds, for each 16 channels: the four vectors of biases, each tap's 16 weights, and
 * the scales of each vector of sums. */
#include "vector.inc"

.macro mcu_mve_load_tap inputs, weights
    ldrd    r4, r5, [tap], #8
    vldrb.u8 \weights, [packed], #16
    mla     r4, r5, offset, r4
    vldrb.u8 \inputs, [r4]
.endm

/* Leaves the even lanes' products in q4 and the odd lanes' in q5. */
.macro mcu_mve_multiply_tap
    mcu_mve_load_tap q5, q6
    vmullb.s8 q4, q5, q6
    vmullt.s8 q5, q5, q6
.endm

.macro mcu_mve_accumulate products, bottom_sums, top_sums
    vmovlb.s16 q6, \products
    vadd.i32 \bottom_sums, \bottom_sums, q6
    vmovlt.s16 q7, \products
    vadd.i32 \top_sums, \top_sums, q7
.endm

.macro mcu_mve_one_tap
    mcu_mve_multiply_tap
    mcu_mve_accumulate q4, q0, q2
    mcu_mve_accumulate q5, q1, q3
.endm

.macro mcu_mve_two_taps
    mcu_mve_multiply_tap
    mcu_mve_load_tap q7, q6
    vmullb.s8 q6, q7, q6
    vadd.i16 q4, q4, q6
    vldrb.u8 q6, [packed, #-16]     /* no register was free to keep the weights */
    vmullt.s8 q6, q7, q6
    vadd.i16 q5, q5, q6
    mcu_mve_accumulate q4, q0, q2
    mcu_mve_accumulate q5, q1, q3
.endm

.macro mcu_mve_count_taps
    subs    r6, #1
.endm

.macro mcu_mve_repeat_taps count, body
    .if (\count) > 4
        mcu_mve_constant r6, ((\count + 3) / 4)
    .endif
    mcu_repeat (\count), 4, \body, mcu_mve_count_taps
.endm

/* Leaves 16 outputs in q0. */
.macro mcu_mve_depthwise_vector tap_count, paired
    mov     tap, taps
    .irp sums, q0, q1, q2, q3
        vldrw.u32 \sums, [packed], #16
    .endr
    .if \paired
        mcu_mve_repeat_taps (\tap_count / 2), mcu_mve_two_taps
        mcu_mve_repeat_taps (\tap_count % 2), mcu_mve_one_tap
    .else
        mcu_mve_repeat_taps \tap_count, mcu_mve_one_tap
    .endif

    .irp sums, q0, q1, q2, q3
        mcu_mve_rescale q4, q4, q4, q5, \sums
        vadd.i32 \sums, \sums, zero_point
    .endr
    vqmovnb.s32 q0, q0
    vqmovnt.s32 q0, q2
    vqmovnb.s32 q1, q1
    vqmovnt.s32 q1, q3
    vqmovnb.s16 q0, q0
    vqmovnt.s16 q0, q1
    mcu_mve_clamp q0, q4
.endm

/* Writes an mcu_mve_depthwise_segment_t. The weights repeat after each `period` outputs, whose
 * inputs are `stride` bytes on from the last. That is a pixel, or as many as fit in a vector. */
.macro mcu_mve_depthwise_segment symbol, tap_count, paired, period, stride, shares_vectors, \
        zero_point, low, high, unshifted
    mcu_function \symbol
    mcu_mve_output_format \zero_point, \low, \high, \unshifted, 1
    taps        .req r0
    output      .req r1
    weights     .req r2
    length      .req r3
    packed      .req r7
    tap         .req r8
    offset      .req r9
    zero_point  .req r10
    channels    .req r11

    mcu_save r4, r5, r6, r7, r8, r9, r10, r11, lr
    mcu_save_vfp d8, d9, d10, d11, d12, d13, d14, d15
    mov     offset, #0
    mcu_mve_constant zero_point, .Lzero_point

.Lnext_period\@:
    mov     packed, weights
    .if \period <= 16
        mcu_mve_depthwise_vector \tap_count, \paired
        .if \shares_vectors
            cmp     length, #\period
            ite     lt
            movlt   channels, length
            movge   channels, #\period
        .else
            mov     channels, #\period
        .endif
        vctp.8  channels
        vpst
        vstrbt.8 q0, [output], #\period
        mcu_add offset, offset, \stride, r4
    .else
        mcu_mve_constant channels, \period
.Lnext_vector\@:
        mcu_mve_depthwise_vector \tap_count, \paired
        .if \period % 16
            vctp.8  channels
            vpst
            vstrbt.8 q0, [output], #16
        .else
            vstrb.8 q0, [output], #16
        .endif
        add     offset, #16
        subs    channels, #16
        bgt     .Lnext_vector\@
        add     output, channels        /* back over the lanes that were not stored */
        mcu_add offset, offset, (\stride - (\period + 15) / 16 * 16), r4
    .endif
    mcu_add length, length, (0 - \period), r4
    cmp     length, #0
    bgt     .Lnext_period\@

    mcu_restore_vfp d8, d9, d10, d11, d12, d13, d14, d15
    pop     {r4-r11, pc}
    mcu_end_function \symbol, taps, output, weights, length, packed, tap, offset, zero_point, \
        channels
.endm
