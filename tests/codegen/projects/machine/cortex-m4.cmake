# Like many toolchain files, this sets no flags for assembly.
set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_C_COMPILER arm-none-eabi-gcc)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
set(CMAKE_C_FLAGS_INIT "-mcpu=cortex-m4 -mthumb -mfpu=fpv4-sp-d16 -mfloat-abi=hard -Wall -Werror")
set(CMAKE_EXE_LINKER_FLAGS_INIT
  "${CMAKE_CURRENT_LIST_DIR}/startup.c -nostartfiles \
  -Wl,-ereset,--section-start=.vectors=0,-Ttext=0x100,-Tdata=0x20000000"
)
