// Threads. No result may depend on how tasks fall to threads: that is what makes training repeatable.
#pragma once

#include <algorithm>
#include <exception>

#include "cpu/pack.h"

#ifdef _OPENMP
#include <omp.h>
#endif

namespace surfel {

// OpenMP's setting, which torch.set_num_threads changes.
inline int thread_count() {
#ifdef _OPENMP
  return omp_get_max_threads();
#else
  return 1;
#endif
}

// A hidden surfel's Adam moments decay into denormals, which many x86 cores handle a hundred times slower.
struct FlushDenormals {
#ifdef __SSE2__
  const unsigned saved = _mm_getcsr();
  FlushDenormals() { _mm_setcsr(saved | 0x8040); }
  ~FlushDenormals() { _mm_setcsr(saved); }
#endif
};

template <class Task>
void parallel_for(int count, Task task) {
  std::exception_ptr failure;
#pragma omp parallel if (count > 1)
  {
    [[maybe_unused]] const FlushDenormals flush;
#pragma omp for schedule(dynamic) nowait
    for (int index = 0; index < count; ++index) {
      try {
        task(index);
      } catch (...) {
#pragma omp critical
        failure = std::current_exception();
      }
    }
  }
  if (failure) std::rethrow_exception(failure);
}

// Calls task(begin, end) for runs of `size` items.
template <class Task>
void parallel_chunks(int64_t count, int size, Task task) {
  parallel_for(divide_up(count, size), [&](int64_t chunk) { task(chunk * size, std::min(count, (chunk + 1) * size)); });
}

// Calls task(begin, end) for one band of image rows per thread, each thick enough to be worth its halo.
template <class Task>
void parallel_bands(int height, Task task) {
  parallel_chunks(height, std::max(16, divide_up(height, thread_count())), task);
}

}  // namespace surfel
