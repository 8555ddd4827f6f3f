/* Reads a depthwise filter four taps at a time. */
#ifndef MCU_DSP_TAPS_INC
#define MCU_DSP_TAPS_INC

/* `shift_bytes` is 0 where weights are bytes. Otherwise they are nibbles, and the shift follows
 * them in that many bytes, which fill the last word. */
.macro mcu_taps_format shift_bytes
    .set .Lshift_bytes, \shift_bytes
.endm

.macro mcu_taps_load word, packed
    .if .Lshift_bytes
        ldrh    \word, [\packed], #2
    .else
        ldr     \word, [\packed], #4
    .endif
.endm

/* Leaves bytes 0 and 2 as int16 in `even`, and bytes 1 and 3 in `word`.
 *
 * Nibbles first become bytes 0, 2, 1 and 3. Each is stored plus 8. Adding 120 more makes that 128,
 * which flipping the top bit takes away. A register with -8 in each half does it for nothing. */
.macro mcu_taps_unpack word, even, minus_eights
    .if .Lshift_bytes
        orr     \word, \word, \word, lsl #12
        and     \word, \word, #0x0f0f0f0f
    .endif
    .ifnb \minus_eights
        sxtab16 \even, \minus_eights, \word
        sxtab16 \word, \minus_eights, \word, ror #8
    .else
        .if .Lshift_bytes
            add     \word, \word, #0x78787878
            eor     \word, \word, #0x80808080
        .endif
        sxtb16  \even, \word
        sxtb16  \word, \word, ror #8
    .endif
.endm

#endif
