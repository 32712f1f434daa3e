# The CUDA back end as C++ over the emulator, under AddressSanitizer. It is never installed, so it may use this
# processor's own instructions, and fuse multiplies and adds as a GPU does.
set(sanitized -fsanitize=address -fno-omit-frame-pointer)
set_source_files_properties(${cuda_sources} faults.cu contexts.cu PROPERTIES LANGUAGE CXX)

add_backend(_emulated cuda/frame.h ${cuda_sources})
add_executable(faults faults.cu)
add_executable(contexts contexts.cu)
target_include_directories(contexts PRIVATE ${csrc})
foreach(target _emulated faults contexts)
  target_include_directories(${target} PRIVATE emulator)
  target_compile_options(${target} PRIVATE ${sanitized} -O2 -g -Wall -Wextra -fno-strict-aliasing -U_FORTIFY_SOURCE
                                           -fcf-protection=none -march=native -ffp-contract=fast)
  target_link_options(${target} PRIVATE ${sanitized})
endforeach()
