/* Takes an int32 sum to an int8 output, exactly as mcu_requantize does for every sum. */
#ifndef MCU_DSP_REQUANTIZE_INC
#define MCU_DSP_REQUANTIZE_INC

/* Describes the output of the function being written. `unshifted` says that some channel has a
 * factor of a half or more, and so no right shift. */
.macro mcu_output_format zero_point, low, high, unshifted
    .set .Lzero_point, \zero_point
    .set .Llow, \low
    .set .Lhigh, \high
    .set .Lunshifted, \unshifted
.endm

/* The low byte of `shift` is the signed right shift.
 *
 * `multiplier` is twice the reference's, which read as a signed word is 2^32 too small. Adding
 * the sum to the product's high word puts that back, so SMMLAR is the first rounding and nothing
 * overflows. The second rounding is the bit that ASRS leaves in the carry. That sends halves up,
 * so negative values first lose one, unless the clamp makes them all alike. */
.macro mcu_requantize sum, multiplier, shift, spare
    .if .Lunshifted
        sxtb    \spare, \shift
        cmp     \spare, #0
        itt     le
        rsble   \spare, \spare, #0
        lslle   \sum, \sum, \spare
        smmlar  \sum, \sum, \multiplier, \sum
        ite     gt
        addgt   \sum, \sum, \sum, asr #31
        movle   \spare, #0
        cmn     \spare, #0                  /* clears the carry, which a shift of 0 leaves alone */
        asrs    \sum, \sum, \spare
    .else
        smmlar  \sum, \sum, \multiplier, \sum
        .if .Llow < .Lzero_point
            add     \sum, \sum, \sum, asr #31
        .endif
        asrs    \sum, \sum, \shift
    .endif

    .if .Lzero_point < 0
        sbc     \sum, \sum, #(~.Lzero_point)    /* the same as ADC, which has no such immediate */
    .else
        adc     \sum, \sum, #.Lzero_point
    .endif

    ssat    \sum, #8, \sum
    mcu_narrow_range \sum
.endm

/* The same in two instructions, with constants that the compiler has proved for the channel. */
.macro mcu_affine_requantize sum, multiplier, addend, shift
    smmla   \sum, \sum, \multiplier, \addend
    ssat    \sum, #8, \sum, asr #\shift
    mcu_narrow_range \sum
.endm

/* The same where the sum's start does the work of an addend. */
.macro mcu_linear_requantize sum, multiplier, shift
    smmul   \sum, \sum, \multiplier
    ssat    \sum, #8, \sum, asr #\shift
    mcu_narrow_range \sum
.endm

.macro mcu_narrow_range sum
    .if .Llow > -128
        mcu_limit \sum, lt, .Llow
    .endif
    .if .Lhigh < 127
        mcu_limit \sum, gt, .Lhigh
    .endif
.endm

.macro mcu_limit value, beyond, bound
    .if \bound < 0
        cmn     \value, #(-\bound)
        it      \beyond
        mvn\beyond \value, #(~\bound)
    .else
        cmp     \value, #\bound
        it      \beyond
        mov\beyond \value, #\bound
    .endif
.endm

#endif
