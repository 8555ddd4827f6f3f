/* Requantising with 32-bit multiplies only. Results equal mcu_requantize for every sum. */
#ifndef MCU_THUMB1_REQUANTIZE_INC
#define MCU_THUMB1_REQUANTIZE_INC

#include "function.inc"

/* Describes the output. `unshifted` says that some factor is a half or more. */
.macro mcu_thumb1_format zero_point, low, high, unshifted
    .set .Lzero_point, \zero_point
    .set .Llow, \low
    .set .Lspan, (\high) - (\low)
    .set .Lunshifted, \unshifted
.endm

/* Splits the multiplier in r5 into r4 + 65536 * r5, with r4 signed. */
.macro mcu_thumb1_split
    sxth    r4, r5
    subs    r5, r5, r4
    lsrs    r5, r5, #16
.endm

/* r0 = mcu_high_multiply(r0, the split multiplier), by the method of its C. Changes r1 and r2.
 * A shift leaves the last bit that it drops in the carry, so ADCS after it rounds. */
.macro mcu_thumb1_high_multiply zero
    sxth    r1, r0
    asrs    r0, r0, #16
    adcs    r0, \zero
    movs    r2, r1
    muls    r2, r4, r2
    asrs    r2, r2, #16
    muls    r1, r5, r1
    adds    r2, r2, r1
    movs    r1, r0
    muls    r1, r4, r1
    adds    r2, r2, r1
    muls    r0, r5, r0
    adds    r0, r0, r0
    asrs    r2, r2, #15
    adcs    r0, r2
.endm

/* Takes the sum in r0 to an output in its low byte. Changes r1 and r2.
 *
 * r4 and r5 hold the split multiplier, r6 the right shift, and r7 the zero point less the lowest
 * output. Counting from the lowest output lets one unsigned comparison test both ends. */
.macro mcu_thumb1_requantize
    .if .Lzero_point == .Llow && .Lunshifted == 0
        /* Under ReLU, a negative sum needs no arithmetic. */
        cmp     r0, #0
        ble     .Llowest\@
        mcu_thumb1_high_multiply r7
        asrs    r0, r0, r6
        adcs    r0, r7
        cmp     r0, #.Lspan
        bls     .Lclamped\@
        movs    r0, #.Lspan
        b       .Lclamped\@
    .else
        .if .Lunshifted
            negs    r1, r6
            ble     .Lwidened\@
            lsls    r0, r0, r1
.Lwidened\@:
        .endif
        movs    r2, #0
        mcu_thumb1_high_multiply r2
        .if .Lunshifted
            cmp     r6, #0
            bgt     .Lshift\@
            adds    r0, r0, r7
            b       .Lshifted\@
        .endif
.Lshift\@:
        /* One less, where negative, makes halves round away from zero. */
        asrs    r1, r0, #31
        adds    r0, r0, r1
        asrs    r0, r0, r6
        adcs    r0, r7
.Lshifted\@:
        cmp     r0, #.Lspan
        bls     .Lclamped\@
        /* Only to set the flags of a signed comparison with the lowest output. */
        mcu_thumb1_add r0, (.Llow)
        mcu_thumb1_add r0, (-.Llow)
        blt     .Llowest\@
        movs    r0, #.Lspan
        b       .Lclamped\@
    .endif
.Llowest\@:
    movs    r0, #0
.Lclamped\@:
    mcu_thumb1_add r0, (.Llow)
.endm

#endif
