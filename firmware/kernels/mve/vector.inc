/* What the Helium kernels share: constants, and the way from int32 sums to int8 outputs. */
#ifndef MCU_MVE_VECTOR_INC
#define MCU_MVE_VECTOR_INC

#include "require.h"
#include "../dsp/function.inc"

.macro mcu_mve_constant to, value
    .if (\value) < 0 && (\value) >= -256
        mvn     \to, #(~(\value))
    .else
        movw    \to, #((\value) & 0xffff)
        .if (\value) < 0 || (\value) > 0xffff
            movt    \to, #(((\value) >> 16) & 0xffff)
        .endif
    .endif
.endm

/* GNU as takes this operand for a float if it has a dot in it, unless it starts with 0x. */
.macro mcu_mve_repeat_byte to, value
    vmov.i8 \to, #0xff & (\value)
.endm

/* Describes the output of the function being written. `unshifted` says that some channel has a
 * factor of a half or more, and so no right shift. */
.macro mcu_mve_output_format zero_point, low, high, unshifted=0, per_channel=0
    .set .Lzero_point, \zero_point
    .set .Llow, \low
    .set .Lhigh, \high
    .set .Lunshifted, \unshifted
    .set .Lper_channel, \per_channel
.endm

/* Rescales vectors of sums of the same four channels, exactly as mcu_rescale does.
 *
 * Scales for each channel are read from `packed` as they are needed, so their registers may be
 * one: four bytes of left shifts if the layer is unshifted, four multipliers, and four bytes of
 * negated right shifts. Otherwise the registers already hold them.
 *
 * VQRDMULH is the first rounding and VRSHL the second. That sends halves up, so negative values
 * first lose one, unless the clamp makes them all alike. */
.macro mcu_mve_rescale left, multiplier, right, spare, sums:vararg
    .if .Lunshifted
        .if .Lper_channel
            vldrb.s32 \left, [packed], #4
        .endif
        .irp sum, \sums
            vshl.s32 \sum, \sum, \left
        .endr
    .endif

    .if .Lper_channel
        vldrw.u32 \multiplier, [packed], #16
    .endif
    .irp sum, \sums
        vqrdmulh.s32 \sum, \sum, \multiplier
    .endr

    .if .Lper_channel
        vldrb.s32 \right, [packed], #4
    .endif
    .irp sum, \sums
        .if .Llow < .Lzero_point
            .if .Lunshifted
                vand    \spare, \sum, \right        /* keeps the sign only where there is a shift */
                vshr.s32 \spare, \spare, #31
            .else
                vshr.s32 \spare, \sum, #31
            .endif
            vadd.i32 \sum, \sum, \spare
        .endif
        vrshl.s32 \sum, \sum, \right
    .endr
.endm

/* Clamps int8 lanes, where the output's range is narrower than int8. */
.macro mcu_mve_clamp bytes, spare
    .if .Llow > -128
        mcu_mve_repeat_byte \spare, .Llow
        vmax.s8 \bytes, \bytes, \spare
    .endif
    .if .Lhigh < 127
        mcu_mve_repeat_byte \spare, .Lhigh
        vmin.s8 \bytes, \bytes, \spare
    .endif
.endm

/* Leaves an output in the low byte of each word of `steps`, which is what VSTRB.32 stores. */
.macro mcu_mve_narrow steps, zero_point, spare
    vadd.i32 \steps, \steps, \zero_point
    vqmovnb.s32 \steps, \steps
    vqmovnb.s16 \steps, \steps
    mcu_mve_clamp \steps, \spare
.endm

#endif
