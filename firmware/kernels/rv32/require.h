/* Stops a build for a core that cannot run the RISC-V assembly. The C and the assembly have this.
 */
#ifndef MCU_RV32_REQUIRE_H
#define MCU_RV32_REQUIRE_H

#if !defined(__riscv_mul) || __riscv_xlen != 32 || defined(__riscv_32e)
#error "These kernels need an RV32IM core. Check -march, or generate the code for another CPU."
#endif

#endif
