# GCC for QEMU's Cortex-M4 board, with qemu_start.c. Your chip's own toolchain file replaces this.
set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_C_COMPILER arm-none-eabi-gcc)
set(CMAKE_C_FLAGS_INIT "-O2 -mcpu=cortex-m4 -mfloat-abi=hard")
set(CMAKE_EXE_LINKER_FLAGS_INIT "--specs=rdimon.specs -Wl,--section-start=.vectors=0")
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
