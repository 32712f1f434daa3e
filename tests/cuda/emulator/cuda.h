// Stands in for the driver's header: the contexts that the runtime makes, and which of them is current.
#pragma once

#include <map>

struct CUctx_st {};
using CUcontext = CUctx_st*;
enum CUresult { CUDA_SUCCESS };

namespace emulator {

inline std::map<int, CUctx_st> contexts;  // by device
inline thread_local CUcontext current_context = nullptr;

}  // namespace emulator

inline CUresult cuCtxGetCurrent(CUcontext* context) { return *context = emulator::current_context, CUDA_SUCCESS; }
inline CUresult cuCtxSetCurrent(CUcontext context) { return emulator::current_context = context, CUDA_SUCCESS; }
