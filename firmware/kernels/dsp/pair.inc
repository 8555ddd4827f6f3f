/* Output channels in pairs, A and B. One word holds two weights of each: A in its odd bytes and B
 * in its even ones. Both sums start from B's bias, and A's is put right at the end.
 *
 * Where .Lblended is set, each half of the word is 256 * A + B. It is multiplied as it stands,
 * which saves unpacking A, and B's sum is taken back out afterwards. The packer allows that only
 * where 256 times A's products cannot overflow. */
#ifndef MCU_DSP_PAIR_INC
#define MCU_DSP_PAIR_INC

/* Leaves A's weights in `word` and B's in `b`, as SMLAD takes them. */
.macro mcu_pair_unpack word, b
    sxtb16  \b, \word
    .if .Lblended == 0
        sxtb16  \word, \word, ror #8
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
