/* Runs main on QEMU's virt, whose test device then ends QEMU with main's status. */
    .section .reset, "ax"
    .option norelax
    .global _start
_start:
    la      gp, __global_pointer$
    li      sp, 0x81000000
    call    main
    slli    a0, a0, 16
    li      a1, 0x3333
    or      a0, a0, a1
    li      a1, 0x100000
    sw      a0, 0(a1)
1:  j       1b
