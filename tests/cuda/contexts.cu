// A call on one GPU must make no context on another, and must leave its thread as it found it.
#include <cstdio>

#include "cuda/stream.cuh"

bool calls_on(int device) {
  surfel::Runtime runtime{};
  runtime.device = device;
  const surfel::Stream stream(runtime);
  return emulator::contexts.count(device) && emulator::current_context == &emulator::contexts[device];
}

int main() {
  if (!calls_on(1)) return std::fputs("the call ran on another GPU", stderr), 1;
  if (emulator::contexts.count(0)) return std::fputs("GPU 0 got a context", stderr), 1;
  cudaSetDevice(2);
  if (!calls_on(1) || emulator::current_context != &emulator::contexts[2])
    return std::fputs("the caller's GPU was not put back", stderr), 1;
}
