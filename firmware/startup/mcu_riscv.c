/* From reset to the runner, on any 32-bit RISC-V core in machine mode. */
#include "csr.h"
#include "mcu_chip.h"
#include "mcu_ram.h"
#include "mcu_runner.h"
#include "mcu_slot.h"

/* The protocol gives a fault's cause in the bits of a Cortex-M's CFSR. */
#define CFSR_IBUSERR (1u << 8)
#define CFSR_PRECISERR (1u << 9)
#define CFSR_STKERR (1u << 12)
#define CFSR_BFARVALID (1u << 15)
#define CFSR_UNDEFINSTR (1u << 16)
#define CFSR_UNALIGNED (1u << 24)

enum {
    FETCH_MISALIGNED = 0,
    FETCH_REFUSED = 1,
    ILLEGAL_INSTRUCTION = 2,
    LOAD_MISALIGNED = 4,
    LOAD_REFUSED = 5,
    STORE_MISALIGNED = 6,
    STORE_REFUSED = 7
};

#ifdef __riscv_flen
/* Sets mstatus.FS, and rounds to nearest. */
#define ENABLE_FPU "li t0, 0x2000\n csrs mstatus, t0\n csrw fcsr, zero\n"
#else
#define ENABLE_FPU ""
#endif

void mcu_serve(void);
void mcu_report_trap(uintptr_t stack_pointer);

/* The image starts here, with a LUI and an ADDI from which the built-in emulator reads the stack's
 * top. No interrupt is taken. RISC-V has no standard way to reset a chip, so a trap starts the
 * image again. Its report starts the stack afresh, and so works after an overflow too. Some cores
 * want the handler aligned to 256 bytes. */
/* clang-format off */
__asm__(".pushsection .vectors, \"ax\"\n"
        MCU_WITH_ZICSR(
        ".option norelax\n"
        ".option norvc\n"
        ".global mcu_startup\n"
        "mcu_startup:\n"
        "    lui sp, %hi(mcu_stack_top)\n"
        "    addi sp, sp, %lo(mcu_stack_top)\n"
        "    csrci mstatus, 8\n"
        "    la t0, 1f\n"
        "    csrw mtvec, t0\n"
        ENABLE_FPU
        "    call mcu_serve\n"
        "    j mcu_startup\n"
        ".balign 256\n"
        "1:  mv a0, sp\n"
        "    la sp, mcu_stack_top\n"
        "    call mcu_report_trap\n"
        "    j mcu_startup\n")
        ".popsection\n");
/* clang-format on */

static uint32_t read_stack_use(void)
{
    uintptr_t in_use;
    __asm__ volatile("mv %0, sp" : "=r"(in_use));
    return repaint_stack(in_use);
}

void mcu_sleep_until(uint32_t interrupt)
{
    MCU_CSR_WRITE(mie, 1u << interrupt);
    __asm__ volatile("wfi" ::: "memory");
    MCU_CSR_WRITE(mie, 0u);
}

void mcu_serve(void)
{
    init_statics();
    mcu_chip_init();
    const mcu_runner_port_t port = {
        .read = mcu_chip_read,
        .write = mcu_chip_write,
        .cycles = mcu_chip_start_timer(),
        .stack_use = read_stack_use,
        .store = store_in_slot,
    };
    mcu_runner_serve(&mcu_runner_model, &port);
}

static uint32_t as_cfsr(uint32_t cause)
{
    switch (cause) {
    case FETCH_MISALIGNED:
    case FETCH_REFUSED:
        return CFSR_IBUSERR;
    case ILLEGAL_INSTRUCTION:
        return CFSR_UNDEFINSTR;
    case LOAD_MISALIGNED:
    case STORE_MISALIGNED:
        return CFSR_UNALIGNED | CFSR_BFARVALID;
    case LOAD_REFUSED:
    case STORE_REFUSED:
        return CFSR_PRECISERR | CFSR_BFARVALID;
    default:
        return 0;
    }
}

void mcu_report_trap(uintptr_t stack_pointer)
{
    const uint32_t overflow = stack_pointer < (uintptr_t)mcu_stack_bottom ? CFSR_STKERR : 0;
    uint32_t instruction, cause, address;

    MCU_CSR_READ(mepc, instruction);
    MCU_CSR_READ(mcause, cause);
    MCU_CSR_READ(mtval, address);
    mcu_runner_report_fault(instruction, as_cfsr(cause) | overflow, address);
}
