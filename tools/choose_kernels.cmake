# Turns the words in SURFEL_BUILD_KERNELS into `cpu_kernels`, a list of names, and `cuda_kernels`, which is REQUIRED,
# OPTIONAL or OFF. Nothing is cached, since one build folder may serve several machines.

# From narrow to wide.
set(all_cpu_kernels scalar default)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND all_cpu_kernels avx2 avx512)
endif()

string(TOLOWER "$ENV{SURFEL_BUILD_KERNELS}" words)
string(REGEX MATCHALL "[^, ]+" words "${words}")
if(NOT words)
  set(words auto)
endif()

set(cpu_kernels "")
foreach(word ${words})
  if(word STREQUAL "cpu")
    list(APPEND cpu_kernels ${all_cpu_kernels})
  elseif(word IN_LIST all_cpu_kernels)
    list(APPEND cpu_kernels ${word})
  elseif(NOT word MATCHES "^(auto|cuda)$")
    list(JOIN all_cpu_kernels ", " names)
    message(FATAL_ERROR "SURFEL_BUILD_KERNELS has ${word}, but takes only auto, cpu, cuda, ${names}.")
  endif()
endforeach()

if("auto" IN_LIST words OR NOT cpu_kernels)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -march=native -dM -E -x c++ /dev/null OUTPUT_VARIABLE macros ERROR_QUIET)
  # These are the features by which torch, and so surfel.backend, judges a processor.
  string(REGEX MATCHALL "__(FMA|AVX2)__" avx2_features "${macros}")
  string(REGEX MATCHALL "__(FMA|AVX512(F|DQ|BW|VL))__" avx512_features "${macros}")
  list(LENGTH avx2_features avx2_count)
  list(LENGTH avx512_features avx512_count)
  if(avx512_count EQUAL 5)
    list(APPEND cpu_kernels avx512)
  elseif(avx2_count EQUAL 2)
    list(APPEND cpu_kernels avx2)
  else()
    list(APPEND cpu_kernels default)
  endif()
endif()
list(REMOVE_DUPLICATES cpu_kernels)

set(cuda_kernels OFF)
if("cuda" IN_LIST words)
  set(cuda_kernels REQUIRED)
elseif("auto" IN_LIST words AND NOT (DEFINED SURFEL_CUDA AND NOT SURFEL_CUDA))
  execute_process(COMMAND nvidia-smi --list-gpus OUTPUT_VARIABLE gpus ERROR_QUIET)
  if(gpus MATCHES "GPU [0-9]" OR NOT "$ENV{CUDAARCHS}" STREQUAL "")
    set(cuda_kernels OPTIONAL)
  endif()
endif()
unset(SURFEL_CUDA CACHE)  # it holds for one build
