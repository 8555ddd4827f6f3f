/* A RISC-V core's control and status registers. */
#ifndef MCU_CSR_H
#define MCU_CSR_H

/* Their instructions are an extension, and to name it in -march would lose GCC its libraries. */
#define MCU_WITH_ZICSR(code) ".option push\n.option arch, +zicsr\n" code "\n.option pop\n"

#define MCU_CSR_READ(name, to) __asm__ volatile(MCU_WITH_ZICSR("csrr %0, " #name) : "=r"(to))
#define MCU_CSR_WRITE(name, value)                                                                 \
    __asm__ volatile(MCU_WITH_ZICSR("csrw " #name ", %0") : : "r"(value) : "memory")

#endif
