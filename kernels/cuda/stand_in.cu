// Kernels that behave as a schedule says: they hold their places and move their bytes.

// Sizes count 16-byte words.
struct StandIn {
    // Nanoseconds, or if it is negative, cycles of the SM's clock.
    long long hold;
    const uint4* host_in;
    unsigned long long host_in_words;
    uint4* host_out;
    unsigned long long host_out_words;
    uint4* device;
    unsigned long long device_words;
};

template <int Words>
struct Padding {
    unsigned long long words[Words];
};

static __device__ __forceinline__ unsigned long long now_ns() {
    unsigned long long now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

static __device__ __forceinline__ long long now(bool in_cycles) {
    return in_cycles ? clock64() : (long long)now_ns();
}

static __device__ __forceinline__ void move_traffic(const StandIn& job) {
    const unsigned long long stride = (unsigned long long)gridDim.x * blockDim.x;
    const unsigned long long first = (unsigned long long)blockIdx.x * blockDim.x + threadIdx.x;
    const unsigned long long host_words = max(job.host_in_words, job.host_out_words);
    uint4 word = make_uint4(0, 0, 0, 0);
    for (unsigned long long i = first; i < host_words; i += stride) {
        if (i < job.host_in_words) {
            word = job.host_in[i];
            // A use that all but never happens keeps the read from being optimised away.
            if (word.x == 0x5eed5eedu && word.y == ~word.z && word.w == 1) job.device[0] = word;
        }
        if (i < job.host_out_words) job.host_out[i] = word;
    }
    // Half of the device traffic is reads and half is writes.
    const unsigned long long half = job.device_words / 2;
    for (unsigned long long i = first; i < half; i += stride) job.device[half + i] = job.device[i];
}

static __device__ __forceinline__ void stand_in_for(const StandIn& job) {
    const bool in_cycles = job.hold < 0;
    const long long start = job.hold ? now(in_cycles) : 0;
    if (job.host_in_words | job.host_out_words | job.device_words) move_traffic(job);
    if (job.hold == 0) return;
    // One thread watches the clock. The barrier keeps the other warps in their places.
    if (threadIdx.x == 0) {
        while (now(in_cycles) - start < llabs(job.hold)) {
        }
    }
    __syncthreads();
}

// The launch bounds keep the registers low enough for 2048 threads to share an SM.
#define STAND_IN extern "C" __global__ void __launch_bounds__(1024, 2)

STAND_IN stand_in(StandIn job) { stand_in_for(job); }

// The same with longer argument lists, named for their length in 8-byte words.
STAND_IN stand_in_32(StandIn job, Padding<25>) { stand_in_for(job); }
STAND_IN stand_in_128(StandIn job, Padding<121>) { stand_in_for(job); }
STAND_IN stand_in_512(StandIn job, Padding<505>) { stand_in_for(job); }

// Watches %globaltimer for `span_ns`. Gives its smallest step, and the nanoseconds and the cycles
// between its first step and its last.
extern "C" __global__ void time_timer(unsigned long long* results, unsigned long long span_ns) {
    unsigned long long seen = now_ns(), first = 0, tick = ~0ull;
    long long first_cycle = 0;
    while (first == 0 || seen - first < span_ns) {
        const unsigned long long next = now_ns();
        if (next == seen) continue;
        if (first == 0) {
            first = next;
            first_cycle = clock64();
        }
        tick = min(tick, next - seen);
        seen = next;
    }
    results[2] = clock64() - first_cycle;
    results[1] = seen - first;
    results[0] = tick;
}
