// Runs a job's chunks through the slots, in the order that a plan says.

#pragma once

#include "lanes.hpp"
#include "worker.hpp"
#include "workspace.hpp"

namespace lanecast::detail {

// The rows of a job whose sources alone know where it ends.
inline constexpr size_t endless = std::numeric_limits<size_t>::max();

// The rows of a plan's whole chunks, if it can run these `rows` of the job.
inline size_t chunk_rows_of(const Plan& plan, const Layout& layout, size_t rows) {
    if (plan.streams < 1 || plan.gpus < 1) throw Error("a plan needs a stream and a GPU");
    if (!plan.job.empty() && plan.job != layout.signature()) {
        throw Error("this plan is for another job. It was tuned for `" + plan.job +
                    "`, and this is `" + layout.signature() + "`; sample and tune again");
    }
    if (plan.chunk_bytes / layout.row_bytes() >= rows) return std::max<size_t>(rows, 1);
    const size_t step_bytes = layout.step() * layout.row_bytes();
    if (plan.chunk_bytes == 0 || plan.chunk_bytes % step_bytes != 0) {
        throw Error("a chunk of " + std::to_string(plan.chunk_bytes) +
                    " bytes is not a multiple of " + "the job's " + std::to_string(step_bytes) +
                    "; sample and tune again");
    }
    if (plan.order == Order::skewed && plan.streams < 2)
        throw Error("the skewed order needs two slots");
    require_safe_to_cut(layout);
    return plan.chunk_bytes / layout.row_bytes();
}

// Sampling does more around each stage of a chunk.
class Inspector {
public:
    virtual ~Inspector() = default;

    virtual void before(Stage, const Chunk&, const Workspace&) = 0;
    virtual void after(Stage, const Chunk&, const Workspace&) = 0;
};

class Engine {
public:
    Engine(const Plan& plan, const Layout& layout, SetUp set_up, Span span,
           Inspector* inspector = nullptr)
        : order_(plan.order),
          span_(span),
          chunk_rows_(chunk_rows_of(plan, layout, span.rows)),
          inspector_(inspector),
          lanes_(plan,
                 std::clamp<size_t>(planned_chunks(), 1, size_t{1} * plan.streams * plan.gpus),
                 layout.concurrent),
          workspace_(layout, std::move(set_up), plan.memory, plan.threads),
          rows_read_(lanes_.slots()),
          reader_(workspace_.inputs().needs_thread),
          collector_(workspace_.outputs().needs_thread) {
        if (plan.graph &&
            (!workspace_.can_be_captured() || plan.memory == Memory::registered || plan.gpus > 1)) {
            throw Error(
                "a graph needs pinned memory and one GPU, and no output that is reduced or "
                "selected");
        }
        const DeviceGuard guard;
        safely([&] { make_slots(); });
        if (plan.graph && planned_chunks() > 0) graph_ = lanes_.capture([&] { issue_all(); });
    }

    const Workspace& workspace() const { return workspace_; }
    void move_to(size_t first_row) { span_.first = first_row; }

    // A rehearsal leaves no file behind.
    void run(bool is_rehearsal = false) {
        const DeviceGuard guard;
        try {
            workspace_.begin();
            safely([&] { graph_ ? lanes_.launch(graph_) : issue_all(); });
            check_margins_once();
            workspace_.end(!is_rehearsal);
        } catch (...) {
            workspace_.end(false);
            throw;
        }
        if (span_.rows == endless) workspace_.keep_functions_for(chunk_rows_);
    }

private:
    static constexpr Paint margin_paint = second_paint;

    // Whatever becomes of `work`, no thread and no GPU touches the job's data afterwards.
    template <class Work>
    void safely(Work work) {
        try {
            work();
        } catch (...) {
            reader_.drop_all();
            collector_.drop_all();
            lanes_.drain();
            throw;
        }
        check(lanes_.drain(), "the job's work on the GPU");
    }

    void make_slots() {
        for (size_t slot = 0; slot < lanes_.slots(); ++slot) {
            lanes_.use_device(slot);
            workspace_.add_slot(chunk_rows_, lanes_.stream(slot, computing));
            if (slot < planned_chunks()) workspace_.function_for(planned(slot, computing));
        }
        if (planned_chunks() < 2) return;
        if (span_.rows != endless) {
            const Chunk last = planned(planned_chunks() - 1, computing);
            lanes_.use_device(last.slot);
            workspace_.function_for(last);
        }
        // A plan may come from elsewhere than `sample`, so the first run looks at one slot.
        lanes_.use_device(0);
        workspace_.paint_output_margins(planned(0, filling), margin_paint);
        has_margins_to_check_ = inspector_ == nullptr;
    }

    void check_margins_once() {
        if (!has_margins_to_check_) return;
        lanes_.use_device(0);
        workspace_.require_paint_around_outputs(planned(0, filling), margin_paint);
        has_margins_to_check_ = false;
    }

    void issue_all() {
        const size_t together = order_ == Order::breadth ? lanes_.slots() : 1;
        const size_t skew = order_ == Order::skewed ? 1 : 0;
        chunks_ = planned_chunks();
        collected_ = 0;
        for (size_t index = 0; index < lanes_.slots(); ++index) post_reading(index);
        std::exception_ptr failed_reading;
        for (size_t step = 0; step < 2 * skew || step - 2 * skew < chunks_; step += together) {
            for (const Stage stage : {filling, computing, draining}) {
                const size_t lag = skew * stage;
                for (size_t at = std::max(step, lag); at < step + together && at - lag < chunks_;
                     ++at) {
                    if (stage == filling) failed_reading = finish_reading(at);
                    if (at - lag < chunks_) issue(at - lag, stage);
                }
            }
        }
        reader_.drop_all();
        // The chunks before one that could not be read still reach the outputs.
        collector_.finish_all();
        if (failed_reading) std::rethrow_exception(failed_reading);
    }

    void post_reading(size_t index) {
        if (!workspace_.inputs().needs_host || index >= chunks_) return;
        reader_.post([this, index] {
            const Chunk chunk = planned(index, filling);
            if (index >= lanes_.slots()) lanes_.wait_for(chunk.slot, filling);
            rows_read_[chunk.slot] = workspace_.read(chunk, span_.rows == endless);
        });
    }

    // Learns the chunk's rows, and whether it is the last. Gives the failure, if there was one.
    std::exception_ptr finish_reading(size_t index) {
        if (!workspace_.inputs().needs_host) return nullptr;
        try {
            reader_.finish_oldest();
        } catch (...) {
            chunks_ = index;
            return std::current_exception();
        }
        const size_t rows = rows_read_[index % lanes_.slots()];
        if (rows < chunk_rows_) chunks_ = rows > 0 ? index + 1 : index;
        if (rows > 0) last_rows_ = rows;
        return nullptr;
    }

    void issue(size_t index, Stage stage) {
        const bool collects = workspace_.outputs().needs_host;
        // A selected output stays on the GPU until it is collected, and others in pinned buffers.
        const Stage overwriting = workspace_.selects() ? computing : draining;
        if (collects && stage == overwriting && index >= collected_ + lanes_.slots())
            finish_collecting();

        Chunk chunk = planned(index, stage);
        if (span_.rows == endless && index + 1 == chunks_) chunk.rows = last_rows_;
        lanes_.use_device(chunk.slot);
        lanes_.enter(index, stage);
        if (inspector_) inspector_->before(stage, chunk, workspace_);
        if (stage == filling) workspace_.send(chunk);
        if (stage == computing) workspace_.compute(chunk);
        if (stage == draining) workspace_.fetch(chunk);
        if (inspector_) inspector_->after(stage, chunk, workspace_);

        const bool host_waits =
            stage == filling ? workspace_.inputs().needs_host : stage == draining && collects;
        lanes_.leave(index, stage, host_waits);
        if (stage == filling) post_reading(index + lanes_.slots());
        if (stage == draining && collects) {
            post_collecting(chunk);
            collect_arrivals_before(index);
        }
    }

    void post_collecting(const Chunk& chunk) {
        collector_.post([this, chunk] {
            lanes_.wait_for(chunk.slot, draining);
            workspace_.collect(chunk);
        });
    }

    // What has just arrived is still in the host's cache. A thread would take it at once anyway.
    void collect_arrivals_before(size_t index) {
        if (workspace_.outputs().needs_thread) return;
        while (collected_ < index && lanes_.has_finished(collected_ % lanes_.slots(), draining)) {
            finish_collecting();
        }
    }

    void finish_collecting() {
        collector_.finish_oldest();
        ++collected_;
    }

    size_t planned_chunks() const { return divided_up(span_.rows, chunk_rows_); }

    // Chunk i has slot i mod the number of slots.
    Chunk planned(size_t index, Stage stage) const {
        const size_t before = index * chunk_rows_, slot = index % lanes_.slots();
        return {span_.first + before, std::min(chunk_rows_, span_.rows - before),
                lanes_.stream(slot, stage), slot};
    }

    Order order_;
    Span span_;
    size_t chunk_rows_;
    Inspector* inspector_;
    Lanes lanes_;
    Workspace workspace_;
    ExecutableGraph graph_;
    bool has_margins_to_check_ = false;
    // The chunks of this run as far as is known, and the rows of the latest one that was read.
    size_t chunks_ = 0, last_rows_ = 0;
    // Those whose outputs are known to be in their places.
    size_t collected_ = 0;
    // What the reader found for each slot.
    std::vector<size_t> rows_read_;
    Worker reader_, collector_;
};

}  // namespace lanecast::detail
