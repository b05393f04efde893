cmake_minimum_required(VERSION 4.4)
project(mycel VERSION 0.1.0 LANGUAGES C
  DESCRIPTION "MindSpore's conv3d, MaxPool2d and BatchNorm2d on any OpenCL device")

# Android's NDK has only Clang.
set(oldest_GNU 16)
set(oldest_Clang 19)
if(CMAKE_C_COMPILER_VERSION VERSION_LESS "${oldest_${CMAKE_C_COMPILER_ID}}")
  message(FATAL_ERROR "mycel needs GCC ${oldest_GNU} or Clang ${oldest_Clang}, or later; "
    "${CMAKE_C_COMPILER} is version ${CMAKE_C_COMPILER_VERSION}")
endif()

option(MYCEL_BUILD_COMMAND "Build the mycel command" ${PROJECT_IS_TOP_LEVEL})
option(MYCEL_BUILD_TESTS "Build the tests, which need Criterion" OFF)
option(MYCEL_INSTALL "Add the install and package rules" ${PROJECT_IS_TOP_LEVEL})
option(MYCEL_WERROR "Treat compiler warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()
set(CMAKE_C_STANDARD 23)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${MYCEL_WERROR})
add_compile_options(-Wall -Wextra -Wpedantic -Wconversion -Wvla -Wno-missing-field-initializers)
if(MINGW)
  add_compile_options(-Wno-float-conversion) # Its own isinf and isnan set that off.
endif()

include(GNUInstallDirs)
find_package(OpenCL REQUIRED)
find_package(Threads REQUIRED)
include(host/cmake/clblast.cmake)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

# The library.
file(GLOB_RECURSE kernel_files CONFIGURE_DEPENDS cl/*.cl)
add_custom_command(OUTPUT kernel_files.c
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}/cl -DOUTPUT=kernel_files.c
          -P ${PROJECT_SOURCE_DIR}/host/cmake/embed.cmake
  DEPENDS ${kernel_files} host/cmake/embed.cmake
  VERBATIM)
file(GLOB library_sources CONFIGURE_DEPENDS
  host/runtime/*.c host/conv3d/*.c host/maxpool/*.c host/batchnorm/*.c host/reference/*.c host/job/*.c
  host/tuning/*.c)

# What the command and the tests link: the same objects, with their insides in reach.
add_library(mycel_core OBJECT ${library_sources} kernel_files.c)
target_include_directories(mycel_core PUBLIC include host)
target_include_directories(mycel_core SYSTEM PUBLIC ${XXHASH_INCLUDE_DIR})
target_compile_definitions(mycel_core PUBLIC
  _XOPEN_SOURCE=700 CL_TARGET_OPENCL_VERSION=120 MYCEL_VERSION="${PROJECT_VERSION}"
  # On Arm, xxHash 0.8.1 would otherwise read its input in a way that breaks strict aliasing.
  XXH_INLINE_ALL XXH_FORCE_MEMORY_ACCESS=0)
target_compile_definitions(mycel_core PRIVATE MYCEL_EXPORTS)
set(private_libraries mycel::clblast Threads::Threads m)
target_link_libraries(mycel_core PUBLIC OpenCL::OpenCL ${private_libraries})

# One object with the insides made local, so that an archive too has only mycel_* to clash with.
set(static_objects $<TARGET_OBJECTS:mycel_core>)
if(CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF" AND NOT CMAKE_INTERPROCEDURAL_OPTIMIZATION)
  add_custom_command(OUTPUT mycel.o
    COMMAND ${CMAKE_LINKER} -r -o mycel.o ${static_objects}
    COMMAND ${CMAKE_OBJCOPY} --wildcard --localize-symbol=myc_* mycel.o
    DEPENDS mycel_core ${static_objects}
    COMMAND_EXPAND_LISTS VERBATIM)
  set(static_objects mycel.o)
endif()

add_library(mycel SHARED $<TARGET_OBJECTS:mycel_core>)
add_library(mycel_static STATIC ${static_objects})
foreach(library mycel mycel_static)
  add_library(mycel::${library} ALIAS ${library})
  target_include_directories(${library} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(${library} PUBLIC OpenCL::OpenCL PRIVATE ${private_libraries})
  set_target_properties(${library} PROPERTIES OUTPUT_NAME mycel LINKER_LANGUAGE C)
endforeach()
# Until 1.0, a new minor version may change the structs.
set_target_properties(mycel PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

# The command.
function(add_command target has_peer)
  file(GLOB sources CONFIGURE_DEPENDS host/cli/*.c bench/*.c)
  add_executable(${target})
  if(has_peer)
    # First, so that its own C++ runtime, which may be newer than the system's, is the one loaded.
    target_link_libraries(${target} PRIVATE DNNL::dnnl)
  else()
    list(FILTER sources EXCLUDE REGEX "peer_onednn")
  endif()
  target_sources(${target} PRIVATE ${sources})
  target_include_directories(${target} PRIVATE bench)
  target_compile_definitions(${target} PRIVATE HAS_PEER=$<BOOL:${has_peer}>)
  target_link_libraries(${target} PRIVATE mycel_core PkgConfig::Jansson)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME mycel INSTALL_RPATH_USE_LINK_PATH ON)
endfunction()

if(MYCEL_BUILD_COMMAND)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(Jansson REQUIRED IMPORTED_TARGET jansson)
  find_package(dnnl 3 CONFIG QUIET)
  add_command(mycel_command "${dnnl_FOUND}")
  set(installed_command mycel_command)
  if(dnnl_FOUND)
    message(STATUS "The benchmark's peer is oneDNN ${dnnl_VERSION}")
    # oneDNN may live in the build folder, so what is installed does without it.
    set(installed_command mycel_command_alone)
    add_command(${installed_command} OFF)
    set_target_properties(${installed_command} PROPERTIES RUNTIME_OUTPUT_DIRECTORY without-peer)
  endif()
endif()

if(MYCEL_INSTALL)
  include(host/cmake/package.cmake)
endif()

if(MYCEL_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
