// Gives each slot its streams, and keeps its stages in order where they are on different ones.

#pragma once

#include "plan.hpp"
#include "resources.hpp"

namespace lanecast::detail {

enum Stage { filling, computing, draining, stage_count };

class Lanes {
public:
    // Slots are dealt out in turn to the GPUs, from the current one on.
    Lanes(const Plan& plan, size_t slots, bool concurrent)
        : slots_(slots),
          gpus_(std::min<size_t>(plan.gpus, slots)),
          has_stage_streams_(has_stage_streams(plan)),
          takes_turns_(!has_stage_streams_ && !concurrent && slots > gpus_) {
        const DeviceGuard guard;
        for (size_t index = 0; index < slots; ++index) {
            Lane& lane = slots_[index];
            lane.device = guard.device + static_cast<int>(index % gpus_);
            use_device(index);
            for (int stage = 0; stage < stage_count; ++stage) {
                if (has_stage_streams_) {
                    lane.streams[stage] =
                        index < gpus_ ? add_stream() : slots_[index % gpus_].streams[stage];
                } else {
                    lane.streams[stage] = stage == filling ? add_stream() : lane.streams[filling];
                }
                lane.done[stage] = new_event();
            }
        }
    }

    size_t slots() const { return slots_.size(); }
    cudaStream_t stream(size_t slot, Stage stage) const { return slots_[slot].streams[stage]; }
    void use_device(size_t slot) const { LANECAST_CALL(cudaSetDevice, slots_[slot].device); }

    // A stage waits for its data, and for the next stage to be done with its buffer. Kernels that
    // must take turns wait for those of the chunk before on their GPU.
    void enter(size_t chunk, Stage stage) const {
        const Lane& lane = slots_[chunk % slots()];
        auto wait_for = [&](const Event& event) {
            LANECAST_CALL(cudaStreamWaitEvent, lane.streams[stage], event.get(), 0);
        };
        if (has_stage_streams_ && stage != filling) wait_for(lane.done[stage - 1]);
        if (has_stage_streams_ && stage != draining && chunk >= slots())
            wait_for(lane.done[stage + 1]);
        if (takes_turns_ && stage == computing && chunk >= gpus_) {
            wait_for(slots_[(chunk - gpus_) % slots()].done[computing]);
        }
    }

    void leave(size_t chunk, Stage stage, bool host_waits) const {
        const Lane& lane = slots_[chunk % slots()];
        if (has_stage_streams_ || host_waits || (takes_turns_ && stage == computing)) {
            LANECAST_CALL(cudaEventRecord, lane.done[stage].get(), lane.streams[stage]);
        }
    }

    bool has_finished(size_t slot, Stage stage) const {
        const cudaError_t status = cudaEventQuery(slots_[slot].done[stage].get());
        if (status == cudaErrorNotReady) {
            forget_earlier_error();
            return false;
        }
        check(status, "cudaEventQuery");
        return true;
    }

    // From any thread.
    void wait_for(size_t slot, Stage stage) const {
        use_device(slot);
        LANECAST_CALL(cudaEventSynchronize, slots_[slot].done[stage].get());
    }

    // Waits for all streams, whatever fails, and gives the first failure.
    cudaError_t drain() const {
        cudaError_t first = cudaSuccess;
        for (const Stream& each : streams_) {
            const cudaError_t status = cudaStreamSynchronize(each.get());
            if (first == cudaSuccess) first = status;
        }
        return first;
    }

    // Makes a graph of what `issue` puts into these streams.
    template <class Issue>
    ExecutableGraph capture(Issue issue) const {
        const cudaStream_t origin = streams_[0].get();
        const Event edge = new_event();
        auto order = [&](cudaStream_t first, cudaStream_t then) {
            LANECAST_CALL(cudaEventRecord, edge.get(), first);
            LANECAST_CALL(cudaStreamWaitEvent, then, edge.get(), 0);
        };
        cudaGraph_t captured = nullptr;
        LANECAST_CALL(cudaStreamBeginCapture, origin, cudaStreamCaptureModeRelaxed);
        try {
            for (size_t index = 1; index < streams_.size(); ++index)
                order(origin, streams_[index].get());
            issue();
            for (size_t index = 1; index < streams_.size(); ++index)
                order(streams_[index].get(), origin);
        } catch (...) {
            cudaStreamEndCapture(origin, &captured);
            const Graph unfinished(captured);
            forget_earlier_error();
            throw;
        }
        LANECAST_CALL(cudaStreamEndCapture, origin, &captured);
        const Graph graph(captured);
        cudaGraphExec_t executable = nullptr;
        LANECAST_CALL(cudaGraphInstantiateWithFlags, &executable, captured, 0);
        return ExecutableGraph(executable);
    }

    void launch(const ExecutableGraph& graph) const {
        use_device(0);
        LANECAST_CALL(cudaGraphLaunch, graph.get(), streams_[0].get());
    }

private:
    struct Lane {
        int device = 0;
        cudaStream_t streams[stage_count] = {};
        Event done[stage_count];
    };

    cudaStream_t add_stream() { return streams_.emplace_back(new_stream()).get(); }

    std::vector<Lane> slots_;
    std::vector<Stream> streams_;
    size_t gpus_;
    bool has_stage_streams_, takes_turns_;
};

}  // namespace lanecast::detail
