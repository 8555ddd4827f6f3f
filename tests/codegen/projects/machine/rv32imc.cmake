# FIRMWARE is mcutool's folder of C, whose string.h and memory functions stand in for a C library.
set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_C_COMPILER riscv64-unknown-elf-gcc)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
set(CMAKE_ASM_FLAGS_INIT "-march=rv32imc -mabi=ilp32")
set(CMAKE_C_FLAGS_INIT
  "-march=rv32imc -mabi=ilp32 -ffreestanding -Wall -Werror -idirafter ${FIRMWARE}/include"
)
set(CMAKE_EXE_LINKER_FLAGS_INIT
  "${CMAKE_CURRENT_LIST_DIR}/virt.S ${FIRMWARE}/startup/mcu_memory.c -nostdlib \
  -Wl,--nmagic,--no-warn-rwx-segments,--section-start=.reset=0x80000000,-Ttext=0x80001000"
)
set(CMAKE_C_STANDARD_LIBRARIES -lgcc)
