/* Takes an int32 sum to an int8 output, exactly as mcu_requantize does for every sum. */
#ifndef MCU_DSP_REQUANTIZE_INC
#define MCU_DSP_REQUANTIZE_INC

#include "function.inc"

/* Describes the output of the function being written. `unshifted` says that some channel has a
 * factor of a half or more, and so no right shift. A zero point of 128 says that the function loads
 * it and the range as it runs, from where mcu_either_format has put them. */
.macro mcu_output_format zero_point, low, high, unshifted
    .set .Lzero_point, \zero_point
    .set .Llow, \low
    .set .Lhigh, \high
    .set .Lunshifted, \unshifted
    .set .Lloads_format, \zero_point == 128
.endm

/* The bytes of a format that is loaded. They lie just above the function's frame. */
.set .Lat_zero_point, 0
.set .Lat_low, 1
.set .Lat_high, 2
.set .Lat_input_zero_point, 3

.macro mcu_load_format to, byte
    ldrsb   \to, [sp, #(.Lframe_bytes + \byte)]
.endm

/* Defines a function for an updatable layer, whose table is its argument number `table`. The table
 * opens with two words. If the first is 0 the `usual` function runs, with its format in its code.
 * Otherwise the `general` one does, and the second word is its format. */
.macro mcu_either_format symbol, table, usual, general
    mcu_function \symbol
    ldr     r12, [r\table], #8
    cmp     r12, #0
    bne     1f
    b       \usual
1:
    ldr     r12, [r\table, #-4]
    mcu_save lr
    mcu_spill r12
    bl      \general
    mcu_release 4
    pop     {pc}
    mcu_end_function \symbol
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

    .if .Lloads_format
        mcu_load_format \spare, .Lat_zero_point
        adc     \sum, \sum, \spare
        mcu_loaded_limit \sum, lt, .Lat_low, \spare
        mcu_loaded_limit \sum, gt, .Lat_high, \spare
        .exitm
    .elseif .Lzero_point < 0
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

.macro mcu_loaded_limit value, beyond, byte, spare
    mcu_load_format \spare, \byte
    cmp     \value, \spare
    it      \beyond
    mov\beyond \value, \spare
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
