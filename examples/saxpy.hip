// y = a * x + y on the GPU, checked on the host.
//
//   fatcc -O3 --offload-arch=gfx906,gfx908,gfx90a,gfx1030 examples/saxpy.hip -o saxpy

#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

__global__ void saxpy(int n, float a, const float* x, float* y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = a * x[i] + y[i];
}

static void check(hipError_t status, const char* what) {
  if (status == hipSuccess) return;
  std::fprintf(stderr, "saxpy: cannot %s: %s\n", what, hipGetErrorString(status));
  std::exit(EXIT_FAILURE);
}

int main() {
  int gpus = 0;
  if (hipGetDeviceCount(&gpus) != hipSuccess || gpus == 0) {
    std::puts("saxpy: there is no GPU here, so the kernel was not run");
    return EXIT_SUCCESS;
  }

  constexpr int n = 1 << 20;
  constexpr int threads = 256;
  constexpr size_t bytes = n * sizeof(float);
  std::vector<float> x(n, 1.5f), y(n, 1.0f);
  float *gpu_x, *gpu_y;
  check(hipMalloc(&gpu_x, bytes), "allocate x");
  check(hipMalloc(&gpu_y, bytes), "allocate y");
  check(hipMemcpy(gpu_x, x.data(), bytes, hipMemcpyHostToDevice), "send x");
  check(hipMemcpy(gpu_y, y.data(), bytes, hipMemcpyHostToDevice), "send y");

  saxpy<<<n / threads, threads>>>(n, 2.0f, gpu_x, gpu_y);
  check(hipGetLastError(), "launch the kernel");
  check(hipMemcpy(y.data(), gpu_y, bytes, hipMemcpyDeviceToHost), "fetch y");
  check(hipFree(gpu_x), "free x");
  check(hipFree(gpu_y), "free y");

  int wrong = 0;
  for (const float value : y) wrong += value != 4.0f;
  std::printf("saxpy: %d of %d results are right\n", n - wrong, n);
  return wrong == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
