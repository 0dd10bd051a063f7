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
// `compute` issues one chunk's work into the stream and does not wait for it. Chunks run at the
// same time, so scratch memory, such as a cuFFT plan's, is needed once for each stream. It may take
// a fifth argument, the index of the chunk's first input element. It may return a status, such as
// a cudaError_t or a cublasStatus_t, of which all but 0 are failures.
//
// Every failure is thrown as a lanecast::Error, after the GPU has let go of the host's data.

#ifndef LANECAST_HPP
#define LANECAST_HPP

#include <cuda_runtime_api.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdio>
#include <cstring>
#include <fstream>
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
// of `input`.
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

inline bool is_pinned(const void* host) {
    cudaPointerAttributes attributes{};
    LANECAST_CALL(cudaPointerGetAttributes, &attributes, host);
    return attributes.type == cudaMemoryTypeHost;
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
        if (job.halo > job.input_count) throw Error("the job's halo is larger than its input");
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

// Device memory for one chunk. Its own input is aligned as cudaMalloc would, whatever the halo.
template <class In, class Out>
class Buffers {
public:
    Buffers() = default;

    Buffers(const Chunk& largest, size_t halo)
        : halo_(halo),
          lead_((halo * sizeof(In) + alignment - 1) / alignment * alignment),
          input_(device_memory(lead_ + (largest.count + halo) * sizeof(In))),
          output_(device_memory(largest.output_count * sizeof(Out))) {}

    In* in() const { return reinterpret_cast<In*>(static_cast<char*>(input_.get()) + lead_); }
    Out* out() const { return static_cast<Out*>(output_.get()); }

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

private:
    static constexpr size_t alignment = 256;

    static void zero(In* start, size_t count, cudaStream_t stream) {
        if (count > 0) LANECAST_CALL(cudaMemsetAsync, start, 0, count * sizeof(In), stream);
    }

    size_t halo_ = 0, lead_ = 0;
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
    }

private:
    enum Stage { filling, computing, draining, stage_count };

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
        if (job_.halo > chunk_count_) throw Error("the halo is larger than a chunk");
        const bool needs_pinned = plan_.memory == Memory::pinned || is_zero_copy();
        if (plan_.graph && (!needs_pinned || plan_.gpus > 1)) {
            throw Error("a graph needs pinned memory and one GPU");
        }
        if (needs_pinned && !(detail::is_pinned(job_.input) &&
                              (job_.output_count == 0 || detail::is_pinned(job_.output)))) {
            throw Error("this plan needs pinned data: allocate it with cudaMallocHost, or tune "
                        "with --memory pageable,staged");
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
            if (!is_zero_copy() || job_.halo > 0) slot.buffers = {largest, job_.halo};
            if (plan_.memory == Memory::staged) {
                slot.staged_input =
                    detail::pinned_memory((largest.count + 2 * job_.halo) * sizeof(In));
                slot.staged_output = detail::pinned_memory(largest.output_count * sizeof(Out));
            }
            if (plan_.order != Order::stages) {
                std::fill_n(slot.streams, stage_count, add_stream());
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
        if (stage == filling) {
            if (plan_.memory == Memory::staged && reused) collect(index - slots_.size());
            fill(chunk(index), slot, stream);
        } else if (stage == computing) {
            compute(chunk(index), slot, stream);
        } else {
            drain(chunk(index), slot, stream);
        }
        if (uses_events) LANECAST_CALL(cudaEventRecord, slot.done[stage].get(), stream);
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

    // A chunk whose halo reaches beyond the data is copied even so, since it needs its zeros.
    bool reads_in_place(const detail::Chunk& chunk) const {
        return is_zero_copy() && chunk.before == job_.halo && chunk.after == job_.halo;
    }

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

// The job in 1, 2, 4 and more chunks, as far as a chunk fits the GPU and is larger than its halo.
template <class In, class Out>
std::vector<Chunk> chunks_to_sample(const Job<In, Out>& job) {
    constexpr size_t most_samples = 11;
    const Cuts<In, Out> cuts(job);
    size_t free_bytes = 0, total_bytes = 0;
    LANECAST_CALL(cudaMemGetInfo, &free_bytes, &total_bytes);
    const size_t steps = (job.input_count + cuts.step() - 1) / cuts.step();
    std::vector<Chunk> chunks;
    for (size_t parts = 1; parts <= steps && chunks.size() < most_samples; parts *= 2) {
        const Chunk chunk = cuts.chunk(0, (steps + parts - 1) / parts * cuts.step());
        if (parts > 1 && chunk.count < 2 * job.halo) break;
        const size_t bytes =
            (chunk.count + 2 * job.halo) * sizeof(In) + chunk.output_count * sizeof(Out);
        if (bytes <= free_bytes / 2) chunks.push_back(chunk);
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
template <class In, class Out, class Compute>
void sample(const std::string& path, const Job<In, Out>& job, Compute&& compute) {
    const std::vector<detail::Chunk> chunks = detail::chunks_to_sample(job);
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
    text += "halo = " + input_bytes(2 * job.halo) + "\n";
    // With one stream for them all, the kernels run as they were sampled: one at a time.
    text += "prefer = \"stages\"\n";
    text += "issue_time = " + time(detail::median(issue_times)) + "\n";
    detail::write_file(path, text + "samples = [\n" + samples + "]\n");
}

}  // namespace lanecast

#undef LANECAST_CALL

#endif  // LANECAST_HPP
