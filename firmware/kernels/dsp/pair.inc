/* Output channels in pairs, A and B. One word holds two weights of each: A in its odd bytes and B
 * in its even ones. Both sums start from B's bias, and A's is put right at the end.
 *
 * Where .Lblended is set, each half of the word is 256 * A + B. It is multiplied as it stands,
 * which saves unpacking A, and B's sum is taken back out afterwards. The packer allows that only
 * where 256 times A's products cannot overflow.
 *
 * Int4 weights are nibbles, and a word holds two steps. From the top, each half has A's weight for
 * the first step, A's for the second, and then the same for B. Masking a nibble where it tops a
 * half makes it 4096 times too large. In layers so deep that this could overflow, it is taken from
 * the top of a byte instead. Sums then start from zero, and get their biases once scaled down. */
#ifndef MCU_DSP_PAIR_INC
#define MCU_DSP_PAIR_INC

/* `form` is 0 for bytes, 1 for blended bytes, 2 for nibbles and 3 for those of a deep layer. */
.macro mcu_pair_format form
    .set .Lblended, \form == 1
    .set .Lnibbles, \form >= 2
    .set .Ldeep, \form == 3
    .if .Ldeep
        .set .Lnibble_mask, 0xf0f0f0f0
        .set .Lnibble_bits, 4
    .else
        .set .Lnibble_mask, 0xf000f000
        .set .Lnibble_bits, 12
    .endif
.endm

/* Takes the nibble of each half that is `place` from the top, as SMLAD takes it. A register `mask`
 * that holds .Lnibble_mask saves an instruction. */
.macro mcu_pair_nibble to, word, place, mask
    .set .Lnibble_lift, 4 * (\place) % (.Lnibble_bits + 4)
    .if .Lnibble_lift == 0
        and     \to, \word, #.Lnibble_mask
    .else
        .ifb \mask
            lsls    \to, \word, #.Lnibble_lift
            and     \to, \to, #.Lnibble_mask
        .else
            and     \to, \mask, \word, lsl #.Lnibble_lift
        .endif
    .endif
    .if .Ldeep && (\place) < 2
        sxtb16  \to, \to, ror #8
    .elseif .Ldeep
        sxtb16  \to, \to
    .endif
.endm

/* Leaves A's weights for a word's second step in `word`, and B's in `b`. */
.macro mcu_pair_last_nibbles word, b
    .if .Ldeep
        lsls    \word, \word, #4
        and     \word, \word, #.Lnibble_mask
        sxtb16  \b, \word
        sxtb16  \word, \word, ror #8
    .else
        mcu_pair_nibble \b, \word, 3
        mcu_pair_nibble \word, \word, 1
    .endif
.endm

.macro mcu_pair_finish_nibbles sum, bias
    add     \sum, \bias, \sum, asr #.Lnibble_bits
.endm

/* Leaves A's weights in `word` and B's in `b`, as SMLAD takes them. */
.macro mcu_pair_unpack word, b
    sxtb16  \b, \word
    .if .Lblended == 0
        sxtb16  \word, \word, ror #8
    .endif
.endm

/* All the finishing that mcu_affine_requantize needs, since its shift scales a sum down too. */
.macro mcu_pair_separate sum_a, sum_b
    .if .Lblended
        sub     \sum_a, \sum_a, \sum_b
    .endif
.endm

.macro mcu_pair_finish sum_a, sum_b, correction
    .if .Lblended
        sub     \sum_a, \sum_a, \sum_b
        add     \sum_a, \correction, \sum_a, asr #8
    .else
        add     \sum_a, \sum_a, \correction
    .endif
.endm

#endif
