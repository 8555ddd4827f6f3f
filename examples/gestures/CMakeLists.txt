cmake_minimum_required(VERSION 3.13)
project(firmware LANGUAGES C)

# LIBRARY is the folder that `mcutool generate --format cmake` wrote.
add_subdirectory("${LIBRARY}" gestures)
add_executable(firmware main.c ../qemu_start.c)
target_link_libraries(firmware PRIVATE gestures)
