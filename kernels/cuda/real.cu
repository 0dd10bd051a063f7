// Kernels that compute something, to check the model against more than stand-ins.
// Each maps 32-bit words to words, and src/lib.rs has the same functions for the CPU.

static __device__ __forceinline__ unsigned affine(unsigned x) { return x * 3u + 7u; }

static __device__ __forceinline__ uint4 affine(uint4 v) {
    return make_uint4(affine(v.x), affine(v.y), affine(v.z), affine(v.w));
}

static __device__ __forceinline__ unsigned long long thread_index() {
    return (unsigned long long)blockIdx.x * blockDim.x + threadIdx.x;
}

// Bound by memory: one load and one store for two operations.
extern "C" __global__ void scale(const uint4* in, uint4* out, unsigned long long words) {
    const unsigned long long i = thread_index();
    if (i < words / 4) out[i] = affine(in[i]);
}

// Bound by arithmetic: a long dependent chain for each word.
extern "C" __global__ void hash(const unsigned* in, unsigned* out, unsigned long long words) {
    const unsigned long long i = thread_index();
    if (i >= words) return;
    unsigned x = in[i];
#pragma unroll 8
    for (int round = 0; round < 512; ++round) x = (x ^ (x >> 15)) * 0x2c1b3c6du + 1u;
    out[i] = x;
}

// Bound by the link: both pointers are mapped host memory, so data moves both ways at once.
extern "C" __global__ void scale_zero_copy(const uint4* in, uint4* out, unsigned long long words) {
    const unsigned long long stride = (unsigned long long)gridDim.x * blockDim.x;
    for (unsigned long long i = thread_index(); i < words / 4; i += stride) out[i] = affine(in[i]);
}
