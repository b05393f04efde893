# A project outside mycel's tree. WAY is package, static or fetch.
cmake_minimum_required(VERSION 4.4)
project(consumer C CXX)

set(library mycel::mycel)
if(WAY STREQUAL "fetch")
  include(FetchContent)
  FetchContent_Declare(mycel GIT_REPOSITORY ${URL} GIT_TAG main)
  FetchContent_MakeAvailable(mycel)
elseif(WAY STREQUAL "static")
  find_package(mycel 0.1 REQUIRED COMPONENTS static)
  set(library mycel::mycel_static)
else()
  find_package(mycel 0.1 REQUIRED)
endif()

# The same source as strict C99 and as C++11.
configure_file(shared_queue.c shared_queue.cpp COPYONLY)
add_executable(in_c shared_queue.c)
add_executable(in_cpp ${PROJECT_BINARY_DIR}/shared_queue.cpp)
foreach(program in_c in_cpp)
  target_link_libraries(${program} PRIVATE ${library})
  target_compile_options(${program} PRIVATE -Wall -Wextra -Wpedantic -Werror -Wno-missing-field-initializers)
  set_target_properties(${program} PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF CXX_STANDARD 11
    CXX_EXTENSIONS OFF NO_SYSTEM_FROM_IMPORTED ON)
endforeach()
