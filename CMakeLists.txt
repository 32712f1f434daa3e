cmake_minimum_required(VERSION 3.24)
project(surfel LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
find_package(OpenMP COMPONENTS CXX)
if(NOT OpenMP_FOUND)
  message(WARNING "OpenMP was not found, so the CPU kernels will use one thread.")
endif()

# Each back end is a module of its own, so that code for one instruction set is never linked into another's.
function(add_backend name frame_header)
  nanobind_add_module(${name} NOMINSIZE csrc/bindings.cpp ${ARGN})
  target_include_directories(${name} PRIVATE csrc)
  target_compile_definitions(${name} PRIVATE SURFEL_MODULE=${name} SURFEL_FRAME_HEADER="${frame_header}")
  install(TARGETS ${name} LIBRARY DESTINATION surfel)
endfunction()

file(GLOB cpu_sources CONFIGURE_DEPENDS csrc/cpu/*.cpp)
function(add_cpu_backend name lanes)
  add_backend(${name} cpu/frame.h ${cpu_sources})
  target_compile_definitions(${name} PRIVATE SURFEL_LANES=${lanes})
  # GCC 12 warns of uninitialised values in its own AVX-512 header.
  target_compile_options(${name} PRIVATE -Wall -Wextra -Wno-uninitialized -fno-math-errno -ffp-contract=fast ${ARGN})
  if(OpenMP_FOUND)
    target_link_libraries(${name} PRIVATE OpenMP::OpenMP_CXX)
  endif()
endfunction()

add_cpu_backend(_default 4)
add_cpu_backend(_scalar 1 -fno-tree-vectorize)  # what the benchmark measures SIMD against
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_cpu_backend(_avx2 8 -mavx2 -mfma)
  add_cpu_backend(_avx512 16 -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma)
endif()
