/* Rescales and clamps by constants that are known at assembly time, so that none is loaded. */
#ifndef MCU_DSP_SCALE_INC
#define MCU_DSP_SCALE_INC

#include "function.inc"

/* mcu_rescale of each of `values`, for any sum. requantize.inc explains the method. */
.macro mcu_rescale multiplier, shift, spare, values:vararg
    mcu_constant \spare, (2 * \multiplier)
    .irp value, \values
        .if \multiplier == 0
            mov     \value, #0
        .else
            .if \shift > 0
                lsl     \value, \value, #\shift
            .endif
            smmlar  \value, \value, \spare, \value
            .if \shift < 0
                add     \value, \value, \value, asr #31
                asrs    \value, \value, #(-(\shift))
                adc     \value, \value, #0
            .endif
        .endif
    .endr
.endm

/* mcu_rescale_wide of sums that fit in a word. It takes what `short_scale` in Python gives. */
.macro mcu_rescale_short multiplier, shift, spare, values:vararg
    mcu_constant \spare, \multiplier
    .irp value, \values
        smmul   \value, \value, \spare
        asrs    \value, \value, #\shift
        adc     \value, \value, #0
    .endr
.endm

.macro mcu_bound value, beyond, bound, spare
    mcu_constant \spare, \bound
    cmp     \value, \spare
    it      \beyond
    mov\beyond \value, \spare
.endm

/* Clamps to a range within int16. */
.macro mcu_clamp_int16 value, low, high, spare
    .if \low == 0 && \high == 32767
        usat    \value, #15, \value
    .else
        .if \low == -32768 || \high == 32767
            ssat    \value, #16, \value
        .endif
        .if \low > -32768
            mcu_bound \value, lt, \low, \spare
        .endif
        .if \high < 32767
            mcu_bound \value, gt, \high, \spare
        .endif
    .endif
.endm

#endif
