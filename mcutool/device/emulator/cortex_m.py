"""The system registers of a Cortex-M, which Unicorn leaves to its user."""

from mcutool.device.emulator.peripheral import Latch, Register

DWT_CTRL = 0xE000_1000
DWT_CYCCNT = 0xE000_1004
SCB_VTOR = 0xE000_ED08
SCB_CCR = 0xE000_ED14
SCB_CPACR = 0xE000_ED88
DCB_DEMCR = 0xE000_EDFC


def system_registers() -> dict[int, Register]:
    return {
        DWT_CTRL: Latch().register(),
        DWT_CYCCNT: Register(),  # Stands still, since Unicorn knows nothing of cycles.
        SCB_VTOR: Latch().register(),
        SCB_CCR: Latch().register(),
        SCB_CPACR: Latch().register(),
        DCB_DEMCR: Latch().register(),
    }
