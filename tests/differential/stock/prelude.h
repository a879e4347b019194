// A stand-in for HIP's headers, so that a pass takes milliseconds.
#ifndef PRELUDE_H
#define PRELUDE_H
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __constant__ __attribute__((constant))
#define __shared__ __attribute__((shared))
#define __managed__ __attribute__((managed))
#define LANE __builtin_amdgcn_workitem_id_x()
#define PASTE(a, b) a##b
#define GLUE(a, b) PASTE(a, b)
#define PRAGMA(text) _Pragma(#text)
struct dim3 { unsigned x, y, z; dim3(unsigned n = 1) : x(n), y(1), z(1) {} };
extern "C" int __hipPushCallConfiguration(dim3, dim3, unsigned long = 0, void* = nullptr);
extern "C" int hipLaunchKernel(const void*, dim3, dim3, void**, unsigned long, void*);
int to_symbol(const void*);
int host_value(int);
#endif
