// lanecast.hpp: cuts a job into chunks, so that its copies overlap its kernels.
// Needs C++17 and the CUDA runtime. MIT or Apache-2.0, at your option.
//
//     lanecast::Job<float, float> job{input, count, output, count};
//     auto compute = [](const float* in, float* out, size_t count, cudaStream_t stream) {
//         scale<<<(count + 255) / 256, 256, 0, stream>>>(in, out, count);
//     };
//     lanecast::sample("job.toml", job, compute);   // then: lanecast tune --pipeline job.toml
//     lanecast::run({8388608, 3, lanecast::Order::depth}, job, compute);   // as tune prints it
//
// `compute` issues one chunk's work into the stream and does not wait for it. It writes all of the
// chunk's output and nothing beyond. It may take a fifth argument, the index of the chunk's first
// input element. It may return a status, such as a cudaError_t or a cublasStatus_t, of which all
// but 0 are failures.
//
// Every failure is thrown as a lanecast::Error, after the GPU has let go of the host's data. Each
// call first clears CUDA's last error, so check your own earlier launches before it.

#ifndef LANECAST_HPP
#define LANECAST_HPP

#include <cuda_runtime_api.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cmath>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <limits>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <string>
#include <thread>
#include <type_traits>
#include <utility>
#include <vector>

namespace lanecast {

// Host data to be computed on. Each chunk's output is the same share of `output` as its input is
// of `input`. The two may be the very same memory if there is no halo, but must not overlap in any
// other way.
template <class In, class Out>
struct Job {
    const In* input = nullptr;
    size_t input_count = 0;
    Out* output = nullptr;
    size_t output_count = 0;
    // Every chunk but the last is a multiple of this many input elements, such as one row.
    size_t align = 1;
    // A chunk may also read in[-halo] to in[count + halo - 1]. Beyond the data, these are zero.
    size_t halo = 0;
    // Lets the kernels of several chunks run side by side, if the plan has several streams. Set it
    // only if they share no scratch memory, such as a cuFFT plan's or a cuBLAS handle's.
    bool concurrent = false;
};

enum class Order { depth, breadth, stages };
enum class Memory { pinned, pageable, staged, zero_copy };

// How to run a job, as `lanecast tune` prints it.
struct Plan {
    size_t chunk_bytes = 0;
    // For Order::stages, the buffers in the ring.
    int streams = 1;
    Order order = Order::depth;
    Memory memory = Memory::pinned;
    bool graph = false;
    // Counted from the current device. A chunk's GPU is current while `compute` runs.
    int gpus = 1;
};

class Error : public std::runtime_error {
public:
    explicit Error(const std::string& what, cudaError_t status = cudaErrorInvalidValue)
        : std::runtime_error("lanecast: " + what), status_(status) {}

    cudaError_t status() const { return status_; }

private:
    cudaError_t status_;
};

namespace detail {

inline void check(cudaError_t status, const char* during) {
    if (status == cudaSuccess) return;
    // Otherwise the caller's next check of a launch would find this error again.
    cudaGetLastError();
    throw Error(std::string(during) + " failed: " + cudaGetErrorString(status), status);
}

#define LANECAST_CALL(function, ...) ::lanecast::detail::check(function(__VA_ARGS__), #function)

template <class Handle, cudaError_t (*release)(Handle)>
struct Release {
    void operator()(Handle handle) const { release(handle); }
};

template <class Handle, cudaError_t (*release)(Handle)>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release<Handle, release>>;

inline cudaError_t drain_and_destroy(cudaStream_t stream) {
    cudaStreamSynchronize(stream);
    return cudaStreamDestroy(stream);
}

using DeviceMemory = Owned<void*, cudaFree>;
using PinnedMemory = Owned<void*, cudaFreeHost>;
using Stream = Owned<cudaStream_t, drain_and_destroy>;
using Event = Owned<cudaEvent_t, cudaEventDestroy>;
using Graph = Owned<cudaGraph_t, cudaGraphDestroy>;
using ExecutableGraph = Owned<cudaGraphExec_t, cudaGraphExecDestroy>;

inline DeviceMemory device_memory(size_t bytes) {
    void* memory = nullptr;
    if (bytes > 0) LANECAST_CALL(cudaMalloc, &memory, bytes);
    return DeviceMemory(memory);
}

inline PinnedMemory pinned_memory(size_t bytes) {
    void* memory = nullptr;
    if (bytes > 0) LANECAST_CALL(cudaHostAlloc, &memory, bytes, cudaHostAllocPortable);
    return PinnedMemory(memory);
}

inline Stream new_stream() {
    cudaStream_t stream = nullptr;
    LANECAST_CALL(cudaStreamCreate, &stream);
    return Stream(stream);
}

inline Event new_event(unsigned flags = cudaEventDisableTiming) {
    cudaEvent_t event = nullptr;
    LANECAST_CALL(cudaEventCreateWithFlags, &event, flags);
    return Event(event);
}

inline void copy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t on) {
    if (bytes > 0) LANECAST_CALL(cudaMemcpyAsync, to, from, bytes, kind, on);
}

// An error that the caller has already handled would be taken for that of the job's first launch.
inline void forget_earlier_error() { cudaGetLastError(); }

inline cudaMemoryType memory_type(const void* address) {
    cudaPointerAttributes attributes{};
    LANECAST_CALL(cudaPointerGetAttributes, &attributes, address);
    return attributes.type;
}

// A program may have registered any parts of an array, and the runtime tells of one byte at a time.
// So this asks about both ends, and about places between them.
template <class T>
bool is_pinned(const T* array, size_t count) {
    if (count == 0) return true;
    constexpr size_t stretches = 64;
    const auto* bytes = reinterpret_cast<const char*>(array);
    const size_t last = count * sizeof(T) - 1;
    for (size_t index = 0; index <= stretches; ++index) {
        if (memory_type(bytes + last * index / stretches) != cudaMemoryTypeHost) return false;
    }
    return true;
}

template <class In, class Out>
void require_host_arrays(const Job<In, Out>& job) {
    const bool is_input = memory_type(job.input) == cudaMemoryTypeDevice;
    if (is_input || (job.output_count > 0 && memory_type(job.output) == cudaMemoryTypeDevice)) {
        throw Error(std::string("the job's ") + (is_input ? "input" : "output") +
                    " is in device memory, and a job's arrays must be on the host");
    }
}

template <class In, class Out>
bool arrays_overlap(const Job<In, Out>& job) {
    const auto input = reinterpret_cast<std::uintptr_t>(job.input);
    const auto output = reinterpret_cast<std::uintptr_t>(job.output);
    return std::max(input, output) < std::min(input + job.input_count * sizeof(In),
                                              output + job.output_count * sizeof(Out));
}

// A chunk's output may take the place of its own input, but never of what another chunk reads.
template <class In, class Out>
void require_safe_to_cut(const Job<In, Out>& job) {
    const bool is_in_place = static_cast<const void*>(job.input) == job.output &&
                             job.input_count * sizeof(In) == job.output_count * sizeof(Out);
    if (arrays_overlap(job) && !(is_in_place && job.halo == 0)) {
        const std::string lost = is_in_place ? "the halo" : "the input";
        throw Error("the job's output overlaps its input, so one chunk would overwrite " + lost +
                    " of another; give the output an array of its own");
    }
}

// The address at which kernels reach pinned memory.
template <class T>
T* mapped(T* host) {
    void* device = nullptr;
    void* address = const_cast<std::remove_const_t<T>*>(host);
    if (host != nullptr) LANECAST_CALL(cudaHostGetDevicePointer, &device, address, 0);
    return static_cast<T*>(device);
}

// Gives the caller its current device back.
struct DeviceGuard {
    int device = 0;
    DeviceGuard() { LANECAST_CALL(cudaGetDevice, &device); }
    ~DeviceGuard() { cudaSetDevice(device); }
    DeviceGuard(const DeviceGuard&) = delete;
    DeviceGuard& operator=(const DeviceGuard&) = delete;
};

// A stretch of a job, in elements.
struct Chunk {
    size_t first, count;
    // The parts of its halo that lie within the data.
    size_t before, after;
    size_t first_output, output_count;

    size_t copied() const { return before + count + after; }
};

// Where a job can be cut.
template <class In, class Out>
class Cuts {
public:
    explicit Cuts(const Job<In, Out>& job) : job_(job) {
        if (job.input == nullptr || job.input_count == 0) throw Error("the job has no input");
        if (job.output == nullptr && job.output_count > 0) throw Error("the job's output is null");
        if (job.align == 0) throw Error("the job's `align` must be at least 1");
        const size_t groups = std::gcd(job.input_count, job.output_count);
        group_inputs_ = job.input_count / groups;
        group_outputs_ = job.output_count / groups;
        if (groups == 1 && job.input_count > 1) {
            throw Error(std::to_string(job.input_count) + " inputs and " +
                        std::to_string(job.output_count) + " outputs have no equal shares to cut");
        }
    }

    // Chunks start at multiples of this.
    size_t step() const { return std::lcm(job_.align, group_inputs_); }

    Chunk chunk(size_t first, size_t most) const {
        const size_t count = std::min(most, job_.input_count - first);
        const size_t after = std::min(job_.halo, job_.input_count - first - count);
        return {first, count, std::min(job_.halo, first), after, outputs(first), outputs(count)};
    }

private:
    size_t outputs(size_t inputs) const { return inputs / group_inputs_ * group_outputs_; }

    Job<In, Out> job_;
    size_t group_inputs_ = 1, group_outputs_ = 1;
};

// Gives `visit` the host's copy of device memory, a block at a time, with the block's first index.
template <class T, class Visit>
void read_back(const T* device, size_t count, cudaStream_t stream, Visit visit) {
    constexpr size_t block_bytes = 4 << 20;
    const size_t most = std::min(count, std::max<size_t>(block_bytes / sizeof(T), 1));
    // An output need have no default constructor.
    struct alignas(T) Room { unsigned char bytes[sizeof(T)]; };
    std::vector<Room> block(most);
    for (size_t first = 0; first < count; first += most) {
        const size_t taken = std::min(most, count - first);
        copy(block.data(), device + first, taken * sizeof(T), cudaMemcpyDeviceToHost, stream);
        LANECAST_CALL(cudaStreamSynchronize, stream);
        visit(reinterpret_cast<const T*>(block.data()), taken, first);
    }
}

// A byte that memory is filled with, to see what is written. As numbers they are huge or NaN.
enum Paint : unsigned char { first_paint = 0x5a, second_paint = 0xfe };

// Device memory for one chunk, with margins that show and contain what strays a little beyond it.
// Its own input is aligned as cudaMalloc would, whatever the halo.
template <class In, class Out>
class Buffers {
public:
    Buffers() = default;

    Buffers(const Chunk& largest, size_t halo)
        : halo_(halo),
          lead_(margin + (halo * sizeof(In) + alignment - 1) / alignment * alignment),
          input_bytes_(lead_ + (largest.count + halo) * sizeof(In) + margin),
          output_bytes_(margin + largest.output_count * sizeof(Out) + margin),
          input_(device_memory(input_bytes_)),
          output_(device_memory(output_bytes_)) {}

    In* in() const { return reinterpret_cast<In*>(static_cast<char*>(input_.get()) + lead_); }
    Out* out() const { return reinterpret_cast<Out*>(output_start() + margin); }

    // `host` is the first element that is copied, the halo included.
    void fill(const Chunk& chunk, const void* host, cudaStream_t stream) const {
        zero(in() - halo_, halo_ - chunk.before, stream);
        zero(in() + chunk.count + chunk.after, halo_ - chunk.after, stream);
        const size_t bytes = chunk.copied() * sizeof(In);
        copy(in() - chunk.before, host, bytes, cudaMemcpyHostToDevice, stream);
    }

    void drain(const Chunk& chunk, void* host, cudaStream_t stream) const {
        copy(host, out(), chunk.output_count * sizeof(Out), cudaMemcpyDeviceToHost, stream);
    }

    void paint_all(Paint paint, cudaStream_t stream) const {
        LANECAST_CALL(cudaMemsetAsync, input_.get(), paint, input_bytes_, stream);
        LANECAST_CALL(cudaMemsetAsync, output_start(), paint, output_bytes_, stream);
    }

    void paint_output_margins(Paint paint, cudaStream_t stream) const {
        for (unsigned char* start : {output_start(), output_start() + output_bytes_ - margin}) {
            LANECAST_CALL(cudaMemsetAsync, start, paint, margin, stream);
        }
    }

    void require_paint_around_output(const Chunk& chunk, Paint paint, cudaStream_t stream) const {
        const size_t end = margin + chunk.output_count * sizeof(Out);
        auto require = [&](const unsigned char* bytes, size_t count, size_t) {
            if (bytes[0] == paint && std::memcmp(bytes, bytes + 1, count - 1) == 0) return;
            throw Error("the job's function writes outside its output, which for a chunk of " +
                        std::to_string(chunk.count) + " inputs has " +
                        std::to_string(chunk.output_count) + " elements. A result over all the " +
                        "data, such as a sum or a histogram, cannot be cut into chunks");
        };
        read_back(output_start(), margin, stream, require);
        read_back(output_start() + end, output_bytes_ - end, stream, require);
    }

private:
    static constexpr size_t alignment = 256, margin = 16 * alignment;

    unsigned char* output_start() const { return static_cast<unsigned char*>(output_.get()); }

    static void zero(In* start, size_t count, cudaStream_t stream) {
        if (count > 0) LANECAST_CALL(cudaMemsetAsync, start, 0, count * sizeof(In), stream);
    }

    size_t halo_ = 0, lead_ = 0, input_bytes_ = 0, output_bytes_ = 0;
    DeviceMemory input_, output_;
};

// Calls the user's function in whichever of its forms it has, and checks how it went.
template <class Compute, class In, class Out>
void invoke(Compute& compute, const In* in, Out* out, const Chunk& chunk, cudaStream_t stream) {
    auto call = [&] {
        if constexpr (std::is_invocable_v<Compute&, const In*, Out*, size_t, cudaStream_t>) {
            return compute(in, out, chunk.count, stream);
        } else {
            return compute(in, out, chunk.count, stream, chunk.first);
        }
    };
    using Status = decltype(call());
    static_assert(!std::is_same_v<Status, bool>, "return nothing, or a status that is 0 if fine");
    if constexpr (std::is_void_v<Status>) {
        call();
    } else if constexpr (std::is_same_v<Status, cudaError_t>) {
        check(call(), "the job's function");
    } else if (const int status = static_cast<int>(call()); status != 0) {
        throw Error("the job's function failed with status " + std::to_string(status),
                    cudaErrorUnknown);
    }
    check(cudaGetLastError(), "a launch in the job's function");
}

}  // namespace detail

// A plan with its streams and buffers, to run a job again and again. The time that `tune` predicts
// is that of one call of run(). The job's data must outlive this, and may change between runs.
template <class In, class Out, class Compute>
class Runner {
public:
    Runner(const Plan& plan, const Job<In, Out>& job, Compute compute)
        : plan_(plan), job_(job), cuts_(job), compute_(std::forward<Compute>(compute)) {
        detail::forget_earlier_error();
        chunk_count_ = std::min(plan.chunk_bytes / sizeof(In), job.input_count);
        check_plan();
        chunks_ = (job.input_count + chunk_count_ - 1) / chunk_count_;
        const detail::DeviceGuard guard;
        first_device_ = guard.device;
        create_slots();
        if (plan.graph) capture();
    }

    // Returns when all of the output is on the host.
    void run() {
        detail::forget_earlier_error();
        const detail::DeviceGuard guard;
        try {
            if (graph_) {
                LANECAST_CALL(cudaSetDevice, first_device_);
                LANECAST_CALL(cudaGraphLaunch, graph_.get(), streams_[0].get());
            } else {
                issue_all();
            }
            for (auto& stream : streams_) LANECAST_CALL(cudaStreamSynchronize, stream.get());
        } catch (...) {
            for (auto& stream : streams_) cudaStreamSynchronize(stream.get());
            throw;
        }
        if (has_margins_to_check_) {
            const Slot& slot = slots_[0];
            LANECAST_CALL(cudaSetDevice, slot.device);
            slot.buffers.require_paint_around_output(chunk(0), margin_paint, slot.streams[filling]);
            has_margins_to_check_ = false;
        }
    }

private:
    enum Stage { filling, computing, draining, stage_count };
    static constexpr detail::Paint margin_paint = detail::second_paint;

    // What one chunk needs while it is under way. Chunk i has slot i mod the number of slots.
    struct Slot {
        int device = 0;
        detail::Buffers<In, Out> buffers;
        detail::PinnedMemory staged_input, staged_output;
        cudaStream_t streams[stage_count] = {};
        detail::Event done[stage_count];
    };

    void check_plan() const {
        if (plan_.streams < 1 || plan_.gpus < 1) throw Error("a plan needs a stream and a GPU");
        const size_t step = cuts_.step() * sizeof(In);
        const bool is_cut = chunk_count_ < job_.input_count;
        if (is_cut && (plan_.chunk_bytes == 0 || plan_.chunk_bytes % step != 0)) {
            throw Error("a chunk of " + std::to_string(plan_.chunk_bytes) + " bytes is not a " +
                        "multiple of the job's " + std::to_string(step) + "; sample and tune again");
        }
        if (is_cut) detail::require_safe_to_cut(job_);
        detail::require_host_arrays(job_);
        const bool needs_pinned = plan_.memory == Memory::pinned || is_zero_copy();
        if (plan_.graph && (!needs_pinned || plan_.gpus > 1)) {
            throw Error("a graph needs pinned memory and one GPU");
        }
        if (needs_pinned && !(detail::is_pinned(job_.input, job_.input_count) &&
                              detail::is_pinned(job_.output, job_.output_count))) {
            throw Error("this plan needs pinned data, all of both arrays: allocate them with "
                        "cudaMallocHost, or tune with --memory pageable,staged");
        }
    }

    void create_slots() {
        const size_t gpus = std::min<size_t>(plan_.gpus, chunks_);
        slots_.resize(std::min(plan_.streams * gpus, chunks_));
        const detail::Chunk largest = chunk(0);
        for (size_t index = 0; index < slots_.size(); ++index) {
            Slot& slot = slots_[index];
            slot.device = first_device_ + static_cast<int>(index % gpus);
            LANECAST_CALL(cudaSetDevice, slot.device);
            if (!is_zero_copy() || job_.halo > 0 || detail::arrays_overlap(job_)) {
                slot.buffers = {largest, job_.halo};
            }
            if (plan_.memory == Memory::staged) {
                slot.staged_input =
                    detail::pinned_memory((largest.count + 2 * job_.halo) * sizeof(In));
                slot.staged_output = detail::pinned_memory(largest.output_count * sizeof(Out));
            }
            if (plan_.order != Order::stages) {
                std::fill_n(slot.streams, stage_count, add_stream());
                if (takes_turns()) slot.done[computing] = detail::new_event();
                continue;
            }
            for (int stage = 0; stage < stage_count; ++stage) {
                slot.streams[stage] =
                    index < gpus ? add_stream() : slots_[index % gpus].streams[stage];
                slot.done[stage] = detail::new_event();
            }
        }
        if (is_zero_copy()) {
            mapped_input_ = detail::mapped(job_.input);
            mapped_output_ = job_.output_count > 0 ? detail::mapped(job_.output) : nullptr;
        } else if (chunks_ > 1) {
            // A plan may come from elsewhere than `sample`, so the first run looks at one buffer.
            LANECAST_CALL(cudaSetDevice, slots_[0].device);
            slots_[0].buffers.paint_output_margins(margin_paint, slots_[0].streams[filling]);
            has_margins_to_check_ = true;
        }
    }

    cudaStream_t add_stream() { return streams_.emplace_back(detail::new_stream()).get(); }

    void capture() {
        const cudaStream_t origin = streams_[0].get();
        const detail::Event edge = detail::new_event();
        auto order = [&](cudaStream_t first, cudaStream_t then) {
            LANECAST_CALL(cudaEventRecord, edge.get(), first);
            LANECAST_CALL(cudaStreamWaitEvent, then, edge.get(), 0);
        };
        cudaGraph_t captured = nullptr;
        LANECAST_CALL(cudaStreamBeginCapture, origin, cudaStreamCaptureModeRelaxed);
        try {
            for (size_t i = 1; i < streams_.size(); ++i) order(origin, streams_[i].get());
            issue_all();
            for (size_t i = 1; i < streams_.size(); ++i) order(streams_[i].get(), origin);
        } catch (...) {
            cudaStreamEndCapture(origin, &captured);
            const detail::Graph unfinished(captured);
            cudaGetLastError();
            throw;
        }
        LANECAST_CALL(cudaStreamEndCapture, origin, &captured);
        const detail::Graph graph(captured);
        cudaGraphExec_t executable = nullptr;
        LANECAST_CALL(cudaGraphInstantiateWithFlags, &executable, captured, 0);
        graph_.reset(executable);
    }

    void issue_all() {
        const size_t together = plan_.order == Order::breadth ? slots_.size() : 1;
        for (size_t first = 0; first < chunks_; first += together) {
            const size_t end = std::min(first + together, chunks_);
            for (const Stage stage : {filling, computing, draining}) {
                for (size_t index = first; index < end; ++index) issue(index, stage);
            }
        }
        if (plan_.memory == Memory::staged) {
            for (size_t index = chunks_ - slots_.size(); index < chunks_; ++index) collect(index);
        }
    }

    void issue(size_t index, Stage stage) {
        const Slot& slot = slot_of(index);
        const cudaStream_t stream = slot.streams[stage];
        const bool reused = index >= slots_.size();
        const bool uses_events = plan_.order == Order::stages;
        LANECAST_CALL(cudaSetDevice, slot.device);
        // A stage waits for its data, and for the next stage to be done with the buffer.
        if (uses_events && stage != filling) {
            LANECAST_CALL(cudaStreamWaitEvent, stream, slot.done[stage - 1].get(), 0);
        }
        if (uses_events && stage != draining && reused) {
            LANECAST_CALL(cudaStreamWaitEvent, stream, slot.done[stage + 1].get(), 0);
        }
        const bool is_in_turn = stage == computing && !uses_events && takes_turns();
        if (const size_t gpus = plan_.gpus; is_in_turn && index >= gpus) {
            const Slot& earlier = slot_of(index - gpus);
            LANECAST_CALL(cudaStreamWaitEvent, stream, earlier.done[computing].get(), 0);
        }
        if (stage == filling) {
            if (plan_.memory == Memory::staged && reused) collect(index - slots_.size());
            fill(chunk(index), slot, stream);
        } else if (stage == computing) {
            compute(chunk(index), slot, stream);
        } else {
            drain(chunk(index), slot, stream);
        }
        if (uses_events || is_in_turn) {
            LANECAST_CALL(cudaEventRecord, slot.done[stage].get(), stream);
        }
    }

    void fill(const detail::Chunk& chunk, const Slot& slot, cudaStream_t stream) {
        if (reads_in_place(chunk)) return;
        const void* source = job_.input + chunk.first - chunk.before;
        if (plan_.memory == Memory::staged) {
            source = std::memcpy(slot.staged_input.get(), source, chunk.copied() * sizeof(In));
        }
        slot.buffers.fill(chunk, source, stream);
    }

    void compute(const detail::Chunk& chunk, const Slot& slot, cudaStream_t stream) {
        const In* in = reads_in_place(chunk) ? mapped_input_ + chunk.first : slot.buffers.in();
        Out* out = is_zero_copy() ? mapped_output_ + chunk.first_output : slot.buffers.out();
        detail::invoke(compute_, in, out, chunk, stream);
    }

    void drain(const detail::Chunk& chunk, const Slot& slot, cudaStream_t stream) {
        if (plan_.memory == Memory::staged) {
            slot.buffers.drain(chunk, slot.staged_output.get(), stream);
        } else if (!is_zero_copy()) {
            slot.buffers.drain(chunk, job_.output + chunk.first_output, stream);
        }
    }

    // Waits for a staged chunk, and takes its output out of the pinned buffer.
    void collect(size_t index) {
        const Slot& slot = slot_of(index);
        const detail::Chunk done = chunk(index);
        LANECAST_CALL(cudaStreamSynchronize, slot.streams[draining]);
        if (done.output_count == 0) return;
        void* target = job_.output + done.first_output;
        std::memcpy(target, slot.staged_output.get(), done.output_count * sizeof(Out));
    }

    // A chunk is copied even so if it needs zeros for its halo, or its output overwrites it.
    bool reads_in_place(const detail::Chunk& chunk) const {
        const bool has_whole_halo = chunk.before == job_.halo && chunk.after == job_.halo;
        return is_zero_copy() && has_whole_halo && !detail::arrays_overlap(job_);
    }

    // Whether a chunk's kernels must wait for those of the chunk before, on another stream.
    bool takes_turns() const { return !job_.concurrent && plan_.streams > 1; }

    bool is_zero_copy() const { return plan_.memory == Memory::zero_copy; }
    const Slot& slot_of(size_t index) const { return slots_[index % slots_.size()]; }
    detail::Chunk chunk(size_t index) const {
        return cuts_.chunk(index * chunk_count_, chunk_count_);
    }

    Plan plan_;
    Job<In, Out> job_;
    detail::Cuts<In, Out> cuts_;
    Compute compute_;
    // The input elements of each chunk but the last.
    size_t chunk_count_ = 0;
    size_t chunks_ = 0;
    int first_device_ = 0;
    bool has_margins_to_check_ = false;
    const In* mapped_input_ = nullptr;
    Out* mapped_output_ = nullptr;
    // Members go in reverse order, so the streams drain before the memory is freed.
    std::vector<Slot> slots_;
    detail::ExecutableGraph graph_;
    std::vector<detail::Stream> streams_;
};

// Runs a job once. Its streams and buffers are made and freed, which a Runner does only once.
template <class In, class Out, class Compute>
void run(const Plan& plan, const Job<In, Out>& job, Compute&& compute) {
    Runner<In, Out, Compute&>(plan, job, compute).run();
}

namespace detail {

using Clock = std::chrono::steady_clock;

inline double median(std::vector<double> values) {
    std::sort(values.begin(), values.end());
    return values[values.size() / 2];
}

// Holds a stream while the host queues work behind it, so that the GPU's time has no gaps in it.
class Gate {
public:
    explicit Gate(cudaStream_t stream) : stream_(stream) {
        LANECAST_CALL(cudaLaunchHostFunc, stream, hold, &open_);
    }

    ~Gate() {
        open_ = true;
        cudaStreamSynchronize(stream_);
    }

private:
    // It gives up in the end, as the host may itself be waiting for the stream.
    static void CUDART_CB hold(void* open) {
        const auto limit = Clock::now() + std::chrono::milliseconds(50);
        while (!*static_cast<std::atomic<bool>*>(open) && Clock::now() < limit) {
            std::this_thread::yield();
        }
    }

    cudaStream_t stream_;
    std::atomic<bool> open_{false};
};

// Times chunks from the start of a job, in nanoseconds. The job's own output is left alone.
template <class In, class Out, class Compute>
class Sampler {
public:
    Sampler(const Job<In, Out>& job, const Chunk& largest, Compute& compute)
        : compute_(compute), buffers_(largest, job.halo) {
        buffers_.fill(largest, job.input, stream_.get());
    }

    // The GPU's time for one chunk's kernels, and the host's time to issue them and two copies.
    std::pair<double, double> time(const Chunk& chunk) {
        // The first call at a size may load code or make a plan.
        kernel_time(chunk, 1);
        const double once = std::max(kernel_time(chunk, 1), 1.0);
        const int calls = static_cast<int>(std::clamp(batch_ns / once, 1.0, most_calls));
        std::vector<double> kernel, issue;
        for (int round = 0; round < rounds; ++round) {
            kernel.push_back(kernel_time(chunk, calls));
            issue.push_back(issue_time(chunk, calls));
        }
        return {median(kernel), median(issue)};
    }

private:
    // Enough calls are timed together to hide the events' own cost, and too few to fill a queue.
    static constexpr double batch_ns = 1e6, most_calls = 32;
    static constexpr int rounds = 5;
    // Smaller copies cost the host more than a chunk's would, as they travel with the commands.
    static constexpr size_t copy_bytes = 128 * 1024;

    double kernel_time(const Chunk& chunk, int calls) {
        {
            const Gate gate(stream_.get());
            LANECAST_CALL(cudaEventRecord, start_.get(), stream_.get());
            for (int call = 0; call < calls; ++call) issue_kernels(chunk);
            LANECAST_CALL(cudaEventRecord, end_.get(), stream_.get());
        }
        LANECAST_CALL(cudaEventSynchronize, end_.get());
        float millis = 0;
        LANECAST_CALL(cudaEventElapsedTime, &millis, start_.get(), end_.get());
        return millis * 1e6 / calls;
    }

    double issue_time(const Chunk& chunk, int calls) {
        const cudaStream_t stream = stream_.get();
        const size_t output_bytes = chunk.output_count > 0 ? copy_bytes : 0;
        const auto start = Clock::now();
        for (int call = 0; call < calls; ++call) {
            copy(device_.get(), host_.get(), copy_bytes, cudaMemcpyHostToDevice, stream);
            issue_kernels(chunk);
            copy(host_.get(), device_.get(), output_bytes, cudaMemcpyDeviceToHost, stream);
        }
        const std::chrono::duration<double, std::nano> taken = Clock::now() - start;
        LANECAST_CALL(cudaStreamSynchronize, stream);
        return taken.count() / calls;
    }

    void issue_kernels(const Chunk& chunk) {
        const In* in = buffers_.in();
        detail::invoke(compute_, in, buffers_.out(), chunk, stream_.get());
    }

    Compute& compute_;
    Buffers<In, Out> buffers_;
    PinnedMemory host_ = pinned_memory(copy_bytes);
    DeviceMemory device_ = device_memory(copy_bytes);
    Event start_ = new_event(cudaEventDefault), end_ = new_event(cudaEventDefault);
    Stream stream_ = new_stream();
};

// The kind of number that an output consists of, where that is known.
template <class T>
struct NumberIn { using Type = T; };
template <class T>
struct NumberIn<std::complex<T>> { using Type = T; };
template <class T, size_t count>
struct NumberIn<std::array<T, count>> : NumberIn<T> {};
template <> struct NumberIn<float2> { using Type = float; };
template <> struct NumberIn<float3> { using Type = float; };
template <> struct NumberIn<float4> { using Type = float; };
template <> struct NumberIn<double2> { using Type = double; };

// Such as __half and __nv_bfloat16, which this header does not include.
template <class T>
constexpr bool is_narrow_float = std::is_class_v<T> && sizeof(T) <= 2 &&
                                 std::is_constructible_v<T, float> &&
                                 std::is_constructible_v<float, T>;

template <class Number>
double value_of(const Number& number) {
    if constexpr (is_narrow_float<Number>) {
        return static_cast<float>(number);
    } else {
        return static_cast<double>(number);
    }
}

// The share by which a library's other kernel for another size may move a result. Narrow numbers
// are summed as floats, while wide ones are rounded at each term.
template <class Number>
double rounding_of() {
    constexpr double narrow_roundings = 4, wide_roundings = 256;
    if constexpr (is_narrow_float<Number>) {
        float step = 1;
        while (value_of(Number(1 + step / 2)) > 1) step /= 2;
        return narrow_roundings * step;
    } else {
        return wide_roundings * std::numeric_limits<Number>::epsilon();
    }
}

// The index of the first number that differs by more than rounding, or else `count`. Terms may
// cancel, so a small number is allowed the rounding of a usual one.
template <class Number>
size_t first_number_off(const Number* expected, const Number* actual, size_t count) {
    double usual = 0;
    for (size_t index = 0; index < count; ++index) {
        const double size = std::abs(value_of(expected[index]));
        if (std::isfinite(size)) usual += size / static_cast<double>(count);
    }
    const double rounding = rounding_of<Number>();
    for (size_t index = 0; index < count; ++index) {
        const double right = value_of(expected[index]), given = value_of(actual[index]);
        const bool is_same = right == given || (std::isnan(right) && std::isnan(given));
        const double allowed = rounding * std::max(std::abs(right), usual);
        if (!is_same && !(std::isfinite(right) && std::abs(right - given) <= allowed)) return index;
    }
    return count;
}

// How many of an output's bytes neither run wrote, and whether the others are equal.
template <class Out>
std::pair<size_t, bool> compare_bytes(const Out& uncut, const Out& cut) {
    const auto* expected = reinterpret_cast<const unsigned char*>(&uncut);
    const auto* actual = reinterpret_cast<const unsigned char*>(&cut);
    size_t unwritten = 0, equal = 0;
    for (size_t byte = 0; byte < sizeof(Out); ++byte) {
        unwritten += expected[byte] == first_paint && actual[byte] == second_paint;
        equal += expected[byte] == actual[byte];
    }
    return {unwritten, unwritten + equal == sizeof(Out)};
}

// The index of the first output that cutting has changed, or else `count`.
template <class Out, class Same>
size_t first_output_off(const Out* uncut, const Out* cut, size_t count, Same& same) {
    using Number = typename NumberIn<Out>::Type;
    if (std::memcmp(uncut, cut, count * sizeof(Out)) == 0) return count;
    if constexpr (!std::is_null_pointer_v<Same>) {
        return std::mismatch(uncut, uncut + count, cut, same).first - uncut;
    } else if constexpr (std::is_floating_point_v<Number> || is_narrow_float<Number>) {
        constexpr size_t parts = sizeof(Out) / sizeof(Number);
        auto numbers = [](const Out* outputs) { return reinterpret_cast<const Number*>(outputs); };
        return first_number_off(numbers(uncut), numbers(cut), count * parts) / parts;
    } else {
        // A struct's padding is never written.
        auto is_same = [](const Out& one, const Out& other) {
            const auto [unwritten, rest_is_equal] = compare_bytes(one, other);
            return rest_is_equal && unwritten < sizeof(Out);
        };
        return std::mismatch(uncut, uncut + count, cut, is_same).first - uncut;
    }
}

// Runs a stretch of a job uncut and then in pieces. The memory around the two is painted
// differently, so that a function which reads any of it gives two different results.
template <class In, class Out, class Compute, class Same>
void check_cutting(const Job<In, Out>& job, const Chunk& stretch, Compute& compute, Same& same) {
    // No power of two, so that the cuts do not fall between rows by luck.
    constexpr size_t pieces = 7;
    const Cuts<In, Out> cuts(job);
    const Buffers<In, Out> uncut(stretch, job.halo), cut(stretch, job.halo);
    const Stream owned = new_stream();
    const cudaStream_t stream = owned.get();
    auto run_in = [&](const Buffers<In, Out>& buffers, const Chunk& chunk, Paint paint) {
        buffers.paint_all(paint, stream);
        buffers.fill(chunk, job.input + chunk.first - chunk.before, stream);
        invoke(compute, static_cast<const In*>(buffers.in()), buffers.out(), chunk, stream);
        buffers.require_paint_around_output(chunk, paint, stream);
    };
    auto compare = [&](const Out* expected, const Out* actual, size_t count, size_t first) {
        const size_t off = first_output_off(expected, actual, count, same);
        if (off == count) return;
        const std::string output = "output " + std::to_string(first + off);
        if (compare_bytes(expected[off], actual[off]).first == sizeof(Out)) {
            throw Error("the job's function leaves " + output + " unwritten, or adds to it");
        }
        throw Error("cutting the job into chunks changes " + output + ". The function reads " +
                    "beyond its `halo`, needs a larger `align` or its chunk's first index, or " +
                    "uses what `out` held. If it only rounds otherwise, give `sample` a fourth " +
                    "argument that compares two outputs");
    };

    run_in(uncut, stretch, first_paint);
    const size_t size = (stretch.count / cuts.step() / pieces + 1) * cuts.step();
    for (size_t first = 0; first < stretch.count; first += size) {
        const Chunk piece = cuts.chunk(first, std::min(size, stretch.count - first));
        run_in(cut, piece, second_paint);
        auto compare_block = [&](const Out* actual, size_t count, size_t at) {
            const size_t start = piece.first_output + at;
            read_back(uncut.out() + start, count, stream, [&](const Out* expected, size_t, size_t) {
                compare(expected, actual, count, start);
            });
        };
        read_back(cut.out(), piece.output_count, stream, compare_block);
    }
}

template <class In, class Out>
size_t device_bytes(const Job<In, Out>& job, const Chunk& chunk) {
    return (chunk.count + 2 * job.halo) * sizeof(In) + chunk.output_count * sizeof(Out);
}

inline size_t free_device_bytes() {
    size_t free_bytes = 0, total_bytes = 0;
    LANECAST_CALL(cudaMemGetInfo, &free_bytes, &total_bytes);
    return free_bytes;
}

// The largest of `chunks` that fits the GPU twice with room to spare, and is checked in a second.
template <class In, class Out>
Chunk stretch_to_check(const Job<In, Out>& job, const std::vector<Chunk>& chunks) {
    const size_t most_bytes = std::min(free_device_bytes() / 4, size_t{1} << 30);
    auto fits = [&](const Chunk& chunk) { return device_bytes(job, chunk) <= most_bytes; };
    return *std::find_if(chunks.begin(), chunks.end() - 1, fits);
}

// The job in 1, 2, 4 and more chunks, as far as a chunk fits the GPU and is larger than its halo.
template <class In, class Out>
std::vector<Chunk> chunks_to_sample(const Job<In, Out>& job) {
    constexpr size_t most_samples = 11;
    const Cuts<In, Out> cuts(job);
    const size_t free_bytes = free_device_bytes();
    const size_t steps = (job.input_count + cuts.step() - 1) / cuts.step();
    std::vector<Chunk> chunks;
    for (size_t parts = 1; parts <= steps && chunks.size() < most_samples; parts *= 2) {
        const Chunk chunk = cuts.chunk(0, (steps + parts - 1) / parts * cuts.step());
        if (parts > 1 && chunk.count < 2 * job.halo) break;
        if (device_bytes(job, chunk) <= free_bytes / 2) chunks.push_back(chunk);
    }
    if (chunks.empty()) {
        throw Error("no chunk fits in half of the free device memory", cudaErrorMemoryAllocation);
    }
    return chunks;
}

inline std::string gpu_model() {
    int device = 0;
    cudaDeviceProp properties{};
    LANECAST_CALL(cudaGetDevice, &device);
    LANECAST_CALL(cudaGetDeviceProperties, &properties, device);
    return properties.name;
}

// The file appears whole or not at all.
inline void write_file(const std::string& path, const std::string& text) {
    const std::string draft = path + ".draft";
    std::ofstream file(draft);
    file << text;
    file.close();
#ifdef _WIN32
    if (file) std::remove(path.c_str());
#endif
    if (!file || std::rename(draft.c_str(), path.c_str()) != 0) {
        std::remove(draft.c_str());
        throw Error("cannot write " + path, cudaErrorOperatingSystem);
    }
}

}  // namespace detail

// Times `compute` on chunks of several sizes, and writes a pipeline file for `lanecast tune`.
//
// It first checks that `compute` stays inside its output, and that cutting does not change that.
// Floating-point numbers may differ by rounding, and all else must be equal. For another rule, give
// `same`, which takes an output of the uncut run and of the cut one, and says whether they agree.
template <class In, class Out, class Compute, class Same = std::nullptr_t>
void sample(const std::string& path, const Job<In, Out>& job, Compute&& compute, Same same = {}) {
    detail::forget_earlier_error();
    const std::vector<detail::Chunk> chunks = detail::chunks_to_sample(job);
    detail::require_host_arrays(job);
    detail::require_safe_to_cut(job);
    detail::check_cutting(job, detail::stretch_to_check(job, chunks), compute, same);

    detail::Sampler<In, Out, std::remove_reference_t<Compute>> sampler(job, chunks[0], compute);
    auto time = [](double nanos) {
        return '"' + std::to_string(static_cast<long long>(std::max(nanos, 1.0))) + " ns\"";
    };
    auto input_bytes = [](size_t count) { return std::to_string(count * sizeof(In)); };

    std::string samples;
    std::vector<double> issue_times;
    for (const detail::Chunk& chunk : chunks) {
        const auto [kernel_time, issue_time] = sampler.time(chunk);
        samples += "  { input = " + input_bytes(chunk.count) +
                   ", kernel_time = " + time(kernel_time) + " },\n";
        issue_times.push_back(issue_time);
    }
    // The issue time counts where chunks are many, so the smaller half of the sizes gives it.
    issue_times.erase(issue_times.begin(), issue_times.begin() + issue_times.size() / 2);

    std::string text = "# Sampled by lanecast.hpp. Sizes are in bytes.\nversion = 1\n";
    text += "recorded_on = \"" + detail::gpu_model() + "\"\n";
    text += "input = " + input_bytes(job.input_count) + "\n";
    text += "output = " + std::to_string(job.output_count * sizeof(Out)) + "\n";
    text += "align = " + input_bytes(detail::Cuts<In, Out>(job).step()) + "\n";
    text += "halo = " + input_bytes(std::min(2 * job.halo, job.input_count)) + "\n";
    // With one stream for them all, the kernels run as they were sampled: one at a time.
    text += "prefer = \"stages\"\n";
    if (!job.concurrent) text += "serial_kernels = true\n";
    text += "issue_time = " + time(detail::median(issue_times)) + "\n";
    detail::write_file(path, text + "samples = [\n" + samples + "]\n");
}

}  // namespace lanecast

#undef LANECAST_CALL

#endif  // LANECAST_HPP
