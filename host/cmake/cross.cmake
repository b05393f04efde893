# A toolchain file for Clang with Debian's cross C libraries, whose own GCC is too old for C23:
#   cmake -S . -B build-arm64 --toolchain host/cmake/cross.cmake -DTRIPLET=aarch64-linux-gnu
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES TRIPLET)
string(REGEX MATCH "^[^-]+" CMAKE_SYSTEM_PROCESSOR "${TRIPLET}")
if(TRIPLET MATCHES "mingw")
  set(CMAKE_SYSTEM_NAME Windows)
  set(CMAKE_C_FLAGS_INIT -D_CLANG_DISABLE_CRT_DEPRECATION_WARNINGS) # Its intrin.h includes mm3dnow.h.
else()
  set(CMAKE_SYSTEM_NAME Linux)
endif()
set(CMAKE_C_COMPILER clang-22)
set(CMAKE_C_COMPILER_TARGET ${TRIPLET})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER) # A sysroot has a linker that cannot run here.
