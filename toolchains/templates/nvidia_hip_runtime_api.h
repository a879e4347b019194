// Written by fatcc. This HIP wraps texture references, which CUDA 12 removed. With these
// definitions its header compiles, and the wrappers return hipErrorNotSupported.

#include <cuda_runtime_api.h>

#if CUDART_VERSION >= 12000
#ifdef __cplusplus
template <class T, int dimensions, enum cudaTextureReadMode mode>
struct texture;
#endif
struct textureReference;
#define cudaBindTexture(...) cudaErrorNotSupported
#define cudaBindTexture2D(...) cudaErrorNotSupported
#define cudaBindTextureToArray(...) cudaErrorNotSupported
#define cudaGetTextureAlignmentOffset(...) cudaErrorNotSupported
#define cudaUnbindTexture(...) cudaErrorNotSupported
#endif

#include_next <hip/nvidia_detail/nvidia_hip_runtime_api.h>
