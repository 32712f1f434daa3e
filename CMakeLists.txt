cmake_minimum_required(VERSION 3.24)
project(surfel LANGUAGES CXX)

option(SURFEL_EMULATOR "Build only the tests' emulation of the CUDA kernels" OFF)

set(CMAKE_CXX_STANDARD 17)
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

set(csrc ${PROJECT_SOURCE_DIR}/csrc)
file(GLOB cpu_sources CONFIGURE_DEPENDS ${csrc}/cpu/*.cpp)
file(GLOB cuda_sources CONFIGURE_DEPENDS ${csrc}/cuda/*.cu)

# Each back end is a module of its own, so that code for one instruction set is never linked into another's.
function(add_backend name frame_header)
  nanobind_add_module(${name} NOMINSIZE ${csrc}/bindings.cpp ${ARGN})
  target_include_directories(${name} PRIVATE ${csrc})
  target_compile_definitions(${name} PRIVATE SURFEL_MODULE=${name} SURFEL_FRAME_HEADER="${frame_header}")
  install(TARGETS ${name} LIBRARY DESTINATION surfel)
endfunction()

if(SURFEL_EMULATOR)
  add_subdirectory(tests/cuda)
  return()
endif()

# The sources as built. Stored results are filed under them, and a checkout that has moved on is told to rebuild.
# They are copied before compiling, so that an edit during the build also counts as moving on.
file(GLOB_RECURSE all_sources CONFIGURE_DEPENDS RELATIVE ${csrc} ${csrc}/*.h ${csrc}/*.cpp ${csrc}/*.cu ${csrc}/*.cuh)
foreach(source ${all_sources})
  configure_file(${csrc}/${source} _built_from/${source} COPYONLY)
  cmake_path(GET source PARENT_PATH folder)
  install(FILES ${PROJECT_BINARY_DIR}/_built_from/${source} DESTINATION surfel/_built_from/${folder})
endforeach()

# A checkout reads these where they are.
if(NOT SKBUILD_STATE STREQUAL "editable")
  install(DIRECTORY conf sweeps DESTINATION surfel)
  install(FILES reports/published.csv DESTINATION surfel/reports)
endif()

include(tools/choose_kernels.cmake)

find_package(OpenMP COMPONENTS CXX)
if(NOT OpenMP_FOUND)
  message(WARNING "OpenMP was not found, so the CPU kernels will use one thread.")
endif()

# Each is its number of lanes, then its flags.
set(scalar_build 1 -fno-tree-vectorize)  # what the benchmark measures SIMD against
set(default_build 4)
set(avx2_build 8 -mavx2 -mfma)
set(avx512_build 16 -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma)

function(add_cpu_backend name lanes)
  add_backend(${name} cpu/frame.h ${cpu_sources})
  target_compile_definitions(${name} PRIVATE SURFEL_LANES=${lanes})
  # GCC 12 warns of uninitialised values in its own AVX-512 header.
  target_compile_options(${name} PRIVATE -Wall -Wextra -Wno-uninitialized -fno-math-errno -ffp-contract=fast ${ARGN})
  if(OpenMP_FOUND)
    target_link_libraries(${name} PRIVATE OpenMP::OpenMP_CXX)
  endif()
endfunction()

foreach(name ${cpu_kernels})
  add_cpu_backend(_${name} ${${name}_build})
endforeach()

if(cuda_kernels)
  if(NOT CMAKE_CUDA_COMPILER)
    unset(CMAKE_CUDA_COMPILER CACHE)  # look again: nvcc may have come since the last build
  endif()
  include(CheckLanguage)
  check_language(CUDA)
  if(cuda_kernels STREQUAL "REQUIRED" AND NOT CMAKE_CUDA_COMPILER)
    message(FATAL_ERROR "SURFEL_BUILD_KERNELS asks for cuda, but there is no working nvcc on the PATH.")
  endif()
endif()
if(cuda_kernels AND CMAKE_CUDA_COMPILER)
  # Code for 8.0 also runs on 8.6 and 8.9, and the driver compiles that for 9.0 for anything newer.
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90)
  endif()
  set(CMAKE_CUDA_STANDARD 17)
  set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
  set(CMAKE_CUDA_RUNTIME_LIBRARY Static)  # so the module does not depend on torch's version of CUDA
  enable_language(CUDA)
  add_backend(_cuda cuda/frame.h ${cuda_sources})
  target_compile_options(_cuda PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--ftz=true -lineinfo>)
endif()
