// Times a job's function on one chunk at a time, with nothing else running.

#pragma once

#include "timing.hpp"
#include "workspace.hpp"

namespace lanecast::detail {

// What a function waits for before it returns.
enum class Wait { nothing, stream, device };

struct KernelTime {
    double whole = 0;
    // If the function waits, what is left of that when it returns.
    double after_wait = 0;
};

// One slot, for chunks of one size. Only `collect` touches the job's outputs.
class Bench {
public:
    Bench(const Layout& layout, const SetUp& set_up, size_t rows)
        : workspace_(layout, set_up, Memory::pageable, 0), chunk_{0, rows, stream_.get(), 0} {
        workspace_.add_slot(rows, chunk_.stream);
    }

    const Workspace& workspace() const { return workspace_; }

    void load(size_t first_row) {
        chunk_.first = first_row;
        workspace_.read(chunk_, false);
        workspace_.send(chunk_);
        synchronize();
    }

    // The first call is set up, and may load code. Gives the device memory that this took.
    size_t warm_up() {
        MemoryWatch watch;
        workspace_.compute(chunk_);
        synchronize();
        const size_t scratch_bytes = watch.finish();
        once_ = time_apart().whole;
        return scratch_bytes;
    }

    // A function waits for a stream if it does not return while that is held.
    Wait find_wait() {
        const Stream other = new_stream();
        const auto patience =
            std::chrono::milliseconds(20) + std::chrono::nanoseconds(std::llround(2 * once_));
        auto waits_for = [&](cudaStream_t stream) {
            const Gate gate(stream, patience);
            workspace_.compute(chunk_);
            return gate.has_given_up();
        };
        // The host may also just have lost its core for a while.
        if (!waits_for(chunk_.stream) || !waits_for(chunk_.stream)) return Wait::nothing;
        return waits_for(other.get()) ? Wait::device : Wait::stream;
    }

    // The share of its time that a function takes between its first wait and its last. A long copy
    // to the host holds up the first, if that reads a value back or waits for the whole GPU.
    double share_between_waits() {
        constexpr size_t copy_bytes = 16 << 20;
        constexpr double longest_nanos = 50e6, most_copies = 500;
        if (once_ > longest_nanos) return 0;
        const PinnedMemory host = pinned_memory(copy_bytes);
        const DeviceMemory device = device_memory(copy_bytes);
        const Stream other = new_stream();
        auto issue_copies = [&](double count) {
            LANECAST_CALL(cudaEventRecord, start_.get(), other.get());
            for (int index = 0; index < count; ++index)
                copy(host.get(), device.get(), copy_bytes, other.get());
            LANECAST_CALL(cudaEventRecord, end_.get(), other.get());
        };
        issue_copies(1);
        const double enough = std::min(2 * once_ / std::max(elapsed(), 1.0) + 1, most_copies);
        std::vector<double> rests(3);
        for (double& rest : rests) {
            synchronize();
            const double held = nanos_of([&] {
                issue_copies(enough);
                workspace_.compute(chunk_);
            });
            rest = held - elapsed();
        }
        return std::clamp(median(rests) / std::max(once_, 1.0), 0.0, 1.0);
    }

    KernelTime kernel_time(Wait wait) {
        if (wait != Wait::nothing) return time_apart();
        {
            const Gate gate(chunk_.stream);
            between_events([&] {
                for (int call = 0; call < calls(); ++call) workspace_.compute(chunk_);
            });
        }
        return {elapsed() / calls()};
    }

    // The host's time to issue a chunk's copies, and its kernels too unless the function waits.
    double issue_time(Wait wait) {
        // Smaller copies cost the host more than a chunk's would, as they travel with the commands.
        constexpr size_t copy_bytes = 128 << 10;
        if (!host_) host_ = pinned_memory(copy_bytes);
        if (!device_) device_ = device_memory(copy_bytes);
        const auto& transfers = workspace_.transfers();
        const size_t inputs = std::count_if(transfers.begin(), transfers.end(), [](auto& transfer) {
            return transfer->array().role == Role::input;
        });
        auto copies = [&](size_t count, void* to, const void* from) {
            for (size_t index = 0; index < count; ++index)
                copy(to, from, copy_bytes, chunk_.stream);
        };
        const double taken = nanos_of([&] {
            for (int call = 0; call < calls(); ++call) {
                copies(inputs, device_.get(), host_.get());
                if (wait == Wait::nothing) workspace_.compute(chunk_);
                copies(transfers.size() - inputs, host_.get(), device_.get());
            }
        });
        synchronize();
        return taken / calls();
    }

    // Brings the outputs of the last call to their stores.
    void collect() {
        workspace_.begin();
        workspace_.fetch(chunk_);
        synchronize();
        workspace_.collect(chunk_);
    }

private:
    // Enough calls are timed together to hide the events' own cost, and too few to fill a queue.
    int calls() const {
        constexpr double batch_nanos = 1e6, most_calls = 32;
        return static_cast<int>(std::clamp(batch_nanos / std::max(once_, 1.0), 1.0, most_calls));
    }

    // One call on an idle GPU, with whatever gaps the host leaves.
    KernelTime time_apart() {
        synchronize();
        double host = 0;
        between_events([&] { host = nanos_of([&] { workspace_.compute(chunk_); }); });
        const double whole = elapsed();
        return {whole, std::max(whole - host, 0.0)};
    }

    template <class Work>
    void between_events(Work work) {
        LANECAST_CALL(cudaEventRecord, start_.get(), chunk_.stream);
        work();
        LANECAST_CALL(cudaEventRecord, end_.get(), chunk_.stream);
    }

    double elapsed() const { return nanos_between(start_, end_); }

    void synchronize() const { LANECAST_CALL(cudaStreamSynchronize, chunk_.stream); }

    Stream stream_ = new_stream();
    Event start_ = new_event(cudaEventDefault), end_ = new_event(cudaEventDefault);
    Workspace workspace_;
    Chunk chunk_;
    PinnedMemory host_;
    DeviceMemory device_;
    double once_ = 0;
    DrainGuard guard_{stream_.get()};
};

}  // namespace lanecast::detail
