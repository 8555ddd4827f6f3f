/* One output row of a float convolution.
 *
 * The row is cut into strips of pixels. A tile is a few channels of a strip, whose sums stay in
 * registers. A step adds one input channel of one line to them, through every horizontal tap.
 * Which inputs are padding is known at assembly time, and they get no instructions.
 *
 * From s0 up, the registers hold the sums, the weights of the taps taken at once, and inputs.
 * Two more hold products: s30 and s31, or s14 and s15 in a tile so small that nothing need be saved. */
#ifndef MCU_FPU_CONV_INC
#define MCU_FPU_CONV_INC

#include "../dsp/function.inc"

#if defined(__ARM_FP)

/* The members of mcu_fpu_operands_t. */
.set .Lfpu_lines, 0
.set .Lfpu_weights, 4
.set .Lfpu_bias, 8
.set .Lfpu_output, 12
.set .Lfpu_range, 16
.set .Lfpu_scales, 20

/* The members of FloatClamp. */
.set .Lfpu_unclamped, 0
.set .Lfpu_finite, 1
.set .Lfpu_relu, 2
.set .Lfpu_capped_relu, 3
.set .Lfpu_other_clamp, 4

/* Expands a macro with the values of three expressions, which can then be parts of names. They
 * must have no spaces. Under .altmacro a bare word can be a parameter, hence the underscores. */
.macro mcu_evaluate body_, a_, b_=0, c_=0
    .altmacro
    mcu_evaluated \body_, %\a_, %\b_, %\c_
.endm

.macro mcu_evaluated body_, a_, b_, c_
    .noaltmacro
    \body_ \a_, \b_, \c_
.endm

.macro mcu_vmul d, n, m
    vmul.f32 s\d, s\n, s\m
.endm

.macro mcu_vadd d, n, m
    vadd.f32 s\d, s\n, s\m
.endm

.macro mcu_fpu_load_input d, unused, unused_too
    vldr    s\d, [from, #(.Lwanted - .Lfrom_moved)]
.endm

.macro mcu_fpu_load_weight d, c, unused
    .if .Lweight_bytes == 4
        vldr    s\d, [weights\c, #(.Lwanted - .Lweights_moved)]
    .elseif .Lweight_bytes == 2
        ldrh    spare, [weights\c, #(.Lwanted - .Lweights_moved)]
        vmov    s\d, spare
        vcvtb.f32.f16 s\d, s\d
    .else
        ldrsb   spare, [weights\c, #(.Lwanted - .Lweights_moved)]
        vmov    s\d, spare
        vcvt.f32.s32 s\d, s\d
    .endif
.endm

/* Loads reach only so far, so the pointers move within a step. These move them to `place`, which
 * counts bytes from where the step found them. */
.macro mcu_fpu_move_from place
    .if \place != .Lfrom_moved
        mcu_add from, from, (\place - .Lfrom_moved), spare
    .endif
    .set .Lfrom_moved, \place
.endm

.macro mcu_fpu_move_weights place
    .irp c, 0, 1, 2, 3
        .if \c < .Lchannels && \place != .Lweights_moved
            mcu_add weights\c, weights\c, (\place - .Lweights_moved), spare
        .endif
    .endr
    .set .Lweights_moved, \place
.endm

/* VMUL and VADD take a cycle each, where VFMA takes three. Each addition waits until after the
 * next multiplication, since an instruction stalls on the result of the one before. */
.macro mcu_fpu_accumulate sum, input, weight
    mcu_evaluate mcu_vmul, .Lproduct, \input, \weight
    .set .Lproduct, .Lproduct ^ 1
    mcu_fpu_settle
    .set .Lwaiting_sum, \sum
.endm

.macro mcu_fpu_settle product=.Lproduct
    .if .Lwaiting_sum >= 0
        mcu_evaluate mcu_vadd, .Lwaiting_sum, .Lwaiting_sum, \product
    .endif
    .set .Lwaiting_sum, -1
.endm

/* The weights of .Lheld taps, from .Ltap. */
.macro mcu_fpu_load_weights
    .set .Lk, 0
    .rept .Lheld
        .set .Lwanted, ((.Ltap + .Lk) * .Ldepth + .Lstep) * .Lweight_bytes
        .if .Lwanted - .Lweights_moved > 1020 || .Lwanted - .Lweights_moved < -252
            mcu_fpu_move_weights .Lwanted
        .endif
        .irp c, 0, 1, 2, 3
            .if \c < .Lchannels
                mcu_evaluate mcu_fpu_load_weight, (.Lfirst_weight+.Lk*.Lchannels+\c), \c
            .endif
        .endr
        .set .Lk, .Lk + 1
    .endr
.endm

.macro mcu_fpu_fetch
    .set .Lwanted, ((.Ltap * .Ldilation + .Lcolumn) * .Linputs + .Lstep) * 4
    .if .Lwanted - .Lfrom_moved > 1020 || .Lwanted - .Lfrom_moved < -1020
        mcu_fpu_move_from (.Lwanted+1020)
    .endif
    mcu_evaluate mcu_fpu_load_input, .Linput
.endm

/* Adds one input to every sum that it feeds through the taps that are held. */
.macro mcu_fpu_spread
    .set .Lk, 0
    .rept .Lheld
        .set .Lpixel, (.Lcolumn - .Lk) / .Lstride
        .if .Lcolumn >= .Lk && .Lpixel * .Lstride + .Lk == .Lcolumn && .Lpixel < .Lpixels
            .set .Lc, 0
            .rept .Lchannels
                mcu_fpu_accumulate (.Lpixel*.Lchannels+.Lc), .Linput, \
                    (.Lfirst_weight+.Lk*.Lchannels+.Lc)
                .set .Lc, .Lc + 1
            .endr
        .endif
        .set .Lk, .Lk + 1
    .endr
.endm

/* Expands `body` for as many inputs as there are registers, from the .Lloaded-th. Each pixel has
 * .Lown inputs that the next does not share. */
.macro mcu_fpu_batch body
    .set .Linput, .Lfirst_input
    .rept .Lend_input - .Lfirst_input
        .set .Lnth, .Lloaded + .Linput - .Lfirst_input
        .set .Lcolumn, .Lnth / .Lown * .Lstride + .Lnth - .Lnth / .Lown * .Lown
        .set .Lplace, .Lorigin + .Ltap * .Ldilation + .Lcolumn
        .if .Lnth < .Lloads && .Lplace >= 0 && .Lplace < .Lwidth
            \body
        .endif
        .set .Linput, .Linput + 1
    .endr
.endm

.macro mcu_fpu_least name, a, b
    .if \a < \b
        .set \name, \a
    .else
        .set \name, \b
    .endif
.endm

.macro mcu_fpu_step
    .set .Ltap, 0
    .rept (.Ltaps + .Ltaps_at_once - 1) / .Ltaps_at_once
        mcu_fpu_least .Lheld, .Ltaps_at_once, (.Ltaps-.Ltap)
        mcu_fpu_least .Lown, .Lheld, .Lstride
        .set .Lloads, (.Lpixels - 1) * .Lown + .Lheld
        .set .Lloaded, 0
        mcu_fpu_load_weights
        .rept (.Lloads + .Lend_input - 1 - .Lfirst_input) / (.Lend_input - .Lfirst_input)
            mcu_fpu_batch mcu_fpu_fetch
            mcu_fpu_batch mcu_fpu_spread
            .set .Lloaded, .Lloaded + .Lend_input - .Lfirst_input
        .endr
        .set .Ltap, .Ltap + .Lheld
    .endr
.endm

/* Several steps. The caller then moves the pointers on. */
.macro mcu_fpu_steps count
    .set .Lfrom_moved, 0
    .set .Lweights_moved, 0
    .set .Lproduct, .Lend_input
    .set .Lwaiting_sum, -1
    .set .Lstep, 0
    .rept \count
        mcu_fpu_step
        .set .Lstep, .Lstep + 1
    .endr
    mcu_fpu_settle (.Lproduct^1)
.endm

.macro mcu_fpu_set register, value
    .if (\value) >= 0 && (\value) < 65536
        movw    \register, #(\value)
    .else
        movw    \register, #((\value) & 0xffff)
        movt    \register, #(((\value) >> 16) & 0xffff)
    .endif
.endm

/* Adds one line to a tile, and leaves the weights at the next. */
.macro mcu_fpu_line
    .set .Llooped, 0
    .if .Ldepth / .Lunroll > 1
        .set .Llooped, .Ldepth / .Lunroll * .Lunroll
        mcu_fpu_set count, (.Ldepth/.Lunroll)
.Lagain\@:
        mcu_fpu_steps .Lunroll
        mcu_fpu_move_from (4*.Lunroll)
        mcu_fpu_move_weights (.Lweight_bytes*.Lunroll)
        subs    count, count, #1
        bne     .Lagain\@
    .endif
    mcu_fpu_steps (.Ldepth-.Llooped)
    .if .Lis_one_line == 0
        mcu_fpu_move_weights (.Lweight_bytes*(.Ltaps*.Ldepth-.Llooped))
    .endif
.endm

/* Expands `body` with each sum's register, that of its channel's constant, and its channel. */
.macro mcu_fpu_each_sum body
    .set .Lsum, 0
    .rept .Lpixels * .Lchannels
        .set .Lc, .Lsum - .Lsum / .Lchannels * .Lchannels
        mcu_evaluate \body, .Lsum, (.Lpixels*.Lchannels+.Lc), .Lc
        .set .Lsum, .Lsum + 1
    .endr
.endm

.macro mcu_fpu_scale sum, constant, c
    vmul.f32 s\sum, s\sum, s\constant
.endm

.macro mcu_fpu_offset sum, constant, c
    vadd.f32 s\sum, s\sum, s\constant
.endm

/* Adds up the sums, in two chains, since an instruction stalls on the result of the one before. */
.macro mcu_fpu_total sum, constant, c
    .set .Lchain, .Lspare + (\sum & 1)
    .if \sum >= 4
        mcu_evaluate mcu_vadd, .Lchain, .Lchain, \sum
    .elseif \sum >= 2
        mcu_evaluate mcu_vadd, .Lchain, (\sum-2), \sum
    .endif
.endm

.macro mcu_fpu_test total, unused, unused_too
    vmov    weights0, s\total
    lsls    weights0, weights0, #1
    cmp     weights0, #0xff000000
.endm

/* Sets the carry if a sum is infinite or NaN. It may do so for very large ones too. */
.macro mcu_fpu_check
    mcu_fpu_each_sum mcu_fpu_total
    .if .Lspare > 3
        mcu_evaluate mcu_vadd, .Lspare, .Lspare, (.Lspare+1)
    .elseif .Lspare == 3
        mcu_vadd 3, 3, 1
    .elseif .Lspare == 2
        mcu_vadd 2, 0, 1
    .endif
    .if .Lspare > 1
        mcu_evaluate mcu_fpu_test, .Lspare
    .else
        mcu_fpu_test 0
    .endif
.endm

.macro mcu_fpu_store_pixel first, last, unused
    .if \first == \last
        vstr    s\first, [from]
    .else
        vstmia  from, {s\first-s\last}
    .endif
.endm

.macro mcu_fpu_store sum, constant, c
    .if \c == 0
        .if \sum > 0
            add     from, from, count
        .endif
        mcu_evaluate mcu_fpu_store_pixel, \sum, (\sum+.Lchannels-1)
    .endif
.endm

/* A finite float that is not negative is in the order of its bits. weights1 holds any cap. */
.macro mcu_fpu_store_rectified sum, constant, c
    vmov    weights0, s\sum
    .if \c == 0 && \sum > 0
        add     from, from, count
    .endif
    bic     weights0, weights0, weights0, asr #31
    .if .Lclamp == .Lfpu_capped_relu
        cmp     weights0, weights1
        it      gt
        movgt   weights0, weights1
    .endif
    str     weights0, [from, #(4 * \c)]
.endm

/* Neither condition holds for NaN, which therefore passes. */
.macro mcu_fpu_limit beyond, bound
    vcmp.f32 s0, \bound
    vmrs    APSR_nzcv, fpscr
    it      \beyond
    vmov\beyond\().f32 s0, \bound
.endm

/* Clamps a tile where it is stored, from its last pixel back. */
.macro mcu_fpu_clamp_stored
    ldr     weights0, [operands, #.Lfpu_range]
    vldmia  weights0, {s1-s2}
    movs    weights0, #.Lpixels
.Lpixel\@:
    add     weights1, from, #(4 * .Lchannels)
.Lchannel\@:
    vldmdb  weights1!, {s0}
    mcu_fpu_limit mi, s1
    mcu_fpu_limit gt, s2
    vstr    s0, [weights1]
    cmp     weights1, from
    bne     .Lchannel\@
    subs    from, from, count
    subs    weights0, weights0, #1
    bne     .Lpixel\@
.endm

.macro mcu_fpu_zero sum, constant, c
    .if \sum == 0
        movs    from, #0
        vmov    s0, from
    .else
        vmov.f32 s\sum, s0
    .endif
.endm

.macro mcu_fpu_load_constant d, offset, unused
    vldr    s\d, [from, #\offset]
.endm

/* Loads a constant for each of the tile's channels, into the registers after the sums. */
.macro mcu_fpu_constants member, per_channel
    ldr     from, [operands, #\member]
    .if \per_channel
        add     from, from, channel
    .endif
    .irp c, 0, 1, 2, 3
        .if \c < .Lchannels
            mcu_evaluate mcu_fpu_load_constant, (.Lspare+\c), (4*\per_channel*\c)
        .endif
    .endr
.endm

/* Stores a tile, whose pixels are `count` bytes apart, and zeroes the sums for the next. That is a
 * subroutine, which every layer with the same tile and the same `ending` shares. */
.macro mcu_fpu_finish pixels, channels, ending
    bl      mcu_fpu_finish_\pixels\()x\channels\()_\ending
    .set .Lfpu_calls_finish_\pixels\()x\channels\()_\ending, 1
.endm

/* Defines that subroutine, if it is called and is not yet defined. */
.macro mcu_fpu_provide_finish pixels, channels, ending
    .ifdef .Lfpu_calls_finish_\pixels\()x\channels\()_\ending
        .ifndef .Lfpu_has_finish_\pixels\()x\channels\()_\ending
            .set .Lfpu_has_finish_\pixels\()x\channels\()_\ending, 1
            mcu_fpu_define_finish mcu_fpu_finish_\pixels\()x\channels\()_\ending
        .endif
    .endif
.endm

/* Comparing floats is slow, so the usual activations have a quicker way for a tile that is finite. */
.macro mcu_fpu_define_finish symbol
    .set .Lspare, .Lpixels * .Lchannels
    .set .Lrectifies, .Lclamp == .Lfpu_relu || .Lclamp == .Lfpu_capped_relu
    mcu_local_function \symbol
    .if .Lscales
        mcu_fpu_constants .Lfpu_scales, (.Lscales-1)
        mcu_fpu_each_sum mcu_fpu_scale
    .endif
    .if .Lhas_bias
        mcu_fpu_constants .Lfpu_bias, 1
        mcu_fpu_each_sum mcu_fpu_offset
    .endif
    add     from, output, channel
    .if .Lrectifies
        mcu_fpu_check
        bcs     .Lunusual\@
        .if .Lclamp == .Lfpu_capped_relu
            ldr     weights1, [operands, #.Lfpu_range]
            ldr     weights1, [weights1, #4]
        .endif
        mcu_fpu_each_sum mcu_fpu_store_rectified
    .else
        mcu_fpu_each_sum mcu_fpu_store
        .if .Lclamp == .Lfpu_finite
            mcu_fpu_check
            bcs     .Lunusual\@
        .elseif .Lclamp == .Lfpu_other_clamp
            mcu_fpu_clamp_stored
        .endif
    .endif
.Lstored\@:
    mcu_fpu_each_sum mcu_fpu_zero
    bx      lr
.Lunusual\@:
    .if .Lrectifies
        mcu_fpu_each_sum mcu_fpu_store
    .endif
    .if .Lrectifies || .Lclamp == .Lfpu_finite
        mcu_fpu_clamp_stored
        b       .Lstored\@
    .endif
    mcu_end_function \symbol
.endm

/* Makes `strips` strips, in which the same inputs are padding as in the one at .Lorigin. */
.macro mcu_fpu_strips strips
    .set .Lfilter_bytes, .Llines * .Ltaps * .Ldepth * .Lweight_bytes
    .set .Ltiles_in_group, .Loutputs / .Lgroups / .Lchannels
    .if \strips > 1
        mcu_fpu_set spare, \strips
.Lstrip\@:
        str     spare, [sp]
    .endif
    ldr     filters, [operands, #.Lfpu_weights]
    mov     channel, #0
.Lgroup\@:
    .if .Lgroups > 1 && .Ltiles_in_group > 1
        mcu_fpu_set tiles, .Ltiles_in_group
    .endif
.Ltile\@:
    .irp c, 0, 1, 2, 3
        .if \c < .Lchannels
            mov     weights\c, filters
            mcu_add filters, filters, .Lfilter_bytes, spare
        .endif
    .endr
    .if .Lis_one_line
        add     from, line, offset
        mcu_fpu_line
    .else
        ldr     line, [operands, #.Lfpu_lines]
        b       .Lnext_line\@
.Lline\@:
        add     from, from, offset
        mcu_fpu_line
.Lnext_line\@:
        ldr     from, [line], #4
        cmp     from, #0
        bne     .Lline\@
    .endif

    mcu_fpu_set count, (4*.Loutputs)
    mcu_evaluate mcu_fpu_finish, .Lpixels, .Lchannels, .Lending
    add     channel, channel, #(4 * .Lchannels)
    .if .Lgroups > 1
        .if .Ltiles_in_group > 1
            subs    tiles, tiles, #1
            bne     .Ltile\@
        .endif
        mcu_add offset, offset, (4*.Ldepth), spare
    .endif
    cmp     channel, count
    bne     .Lgroup\@

    .if .Lgroups > 1
        mcu_add offset, offset, (4*.Linputs*(.Lpixels*.Lstride-1)), spare
    .else
        mcu_add offset, offset, (4*.Linputs*.Lpixels*.Lstride), spare
    .endif
    mcu_add output, output, (4*.Loutputs*.Lpixels), spare
    .if \strips > 1
        ldr     spare, [sp]
        subs    spare, spare, #1
        bne     .Lstrip\@
    .endif
.endm

/* Defines an mcu_fpu_row_t. `pixels` by `channels` is the tile, and `unroll` counts the steps in
 * its loop. `width` to `padding` are the horizontal axis, `lines` counts vertical taps, and `inputs`
 * and `outputs` count channels. `scales` is 0 for none, 1 for one, and 2 for one a channel. `runs`
 * counts the strips that share code, from left to right. `is_one_line` says that the list of lines
 * always has just one, and so needs no end. */
.macro mcu_fpu_row symbol, pixels, channels, taps_at_once, unroll, width, outputs_wide, taps, \
        stride, dilation, padding, lines, inputs, outputs, groups, weight_bytes, scales, has_bias, \
        clamp, is_one_line, runs
    operands    .req r0
    from        .req r1
    count       .req r2
    tiles       .req r3     /* left in this group */
    weights0    .req r4
    weights1    .req r5
    weights2    .req r6
    weights3    .req r7
    line        .req r8
    filters     .req r9     /* the next tile's */
    offset      .req r10    /* of the tile's first input, in each line */
    output      .req r11    /* the strip's */
    channel     .req r12    /* the tile's first, in bytes */
    spare       .req lr

    .set .Lchannels, \channels
    .set .Ltaps_at_once, \taps_at_once
    .set .Lunroll, \unroll
    .set .Lwidth, \width
    .set .Ltaps, \taps
    .set .Lstride, \stride
    .set .Ldilation, \dilation
    .set .Llines, \lines
    .set .Linputs, \inputs
    .set .Loutputs, \outputs
    .set .Lgroups, \groups
    .set .Ldepth, \inputs / \groups
    .set .Lweight_bytes, \weight_bytes
    .set .Lscales, \scales
    .set .Lhas_bias, \has_bias
    .set .Lclamp, \clamp
    .set .Lending, 6 * \clamp + 2 * \scales + \has_bias
    .set .Lis_one_line, \is_one_line
    .set .Lfirst_weight, \pixels * \channels
    .set .Lfirst_input, (\pixels + \taps_at_once) * \channels
    .set .Lend_input, 30
    .if .Lfirst_input + \pixels * \taps_at_once <= 14
        .set .Lend_input, 14
    .endif

    mcu_function \symbol
    .if .Lend_input > 14
        mcu_save_vfp d8, d9, d10, d11, d12, d13, d14, d15
    .endif
    mcu_save r3, r4, r5, r6, r7, r8, r9, r10, r11, lr    /* r3 makes room for a count of strips */
    ldr     output, [operands, #.Lfpu_output]
    .if .Lis_one_line
        ldr     line, [operands, #.Lfpu_lines]
        ldr     line, [line]
    .endif
    mcu_fpu_set offset, (-4*\inputs*\padding)
    .set .Lpixels, \pixels
    mcu_fpu_each_sum mcu_fpu_zero

    .set .Ldone, 0
    .irp strips, \runs
        mcu_fpu_least .Lpixels, \pixels, (\outputs_wide-.Ldone)
        .set .Lorigin, .Ldone * \stride - (\padding)
        mcu_fpu_strips \strips
        .set .Ldone, .Ldone + \strips * .Lpixels
    .endr

    .if .Lend_input > 14
        pop     {r3-r11, lr}
        mcu_describe_restored 4, r3, r4, r5, r6, r7, r8, r9, r10, r11, lr
        mcu_restore_vfp d8, d9, d10, d11, d12, d13, d14, d15
        bx      lr
    .else
        pop     {r3-r11, pc}
    .endif
    mcu_end_function \symbol

    .set .Lpixels, 0
    .rept \pixels
        .set .Lpixels, .Lpixels + 1
        mcu_evaluate mcu_fpu_provide_finish, .Lpixels, .Lchannels, .Lending
    .endr
    mcu_unreq operands, from, count, tiles, weights0, weights1, weights2, \
        weights3, line, filters, offset, output, channel, spare
.endm

#else

/* conv.h names the function, but calls it only if it was compiled with other flags than this. */
.macro mcu_fpu_row symbol, pixels, channels, taps_at_once, unroll, width, outputs_wide, taps, \
        stride, dilation, padding, lines, inputs, outputs, groups, weight_bytes, scales, has_bias, \
        clamp, is_one_line, runs
    mcu_function \symbol
    udf     #0
    mcu_end_function \symbol
.endm

#endif
#endif
