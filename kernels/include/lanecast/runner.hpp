// Runs a job by a plan.

#pragma once

#include "engine.hpp"
#include "job.hpp"

namespace lanecast {

// A plan with its streams, buffers and threads, to run a job again and again. The job's data must
// outlive this, and may change between runs.
class Runner {
public:
    template <class AnyJob, class Compute>
    Runner(const Plan& plan, const AnyJob& job, Compute compute) {
        detail::forget_earlier_error();
        const detail::Layout layout = detail::layout_of(job);
        const detail::Span all{0, layout.rows.value_or(detail::endless)};
        engine_ = std::make_unique<detail::Engine>(plan, layout,
                                                   detail::set_up_of(job, std::move(compute)), all);
    }

    // Returns when all of the output is in its place.
    void run() {
        detail::forget_earlier_error();
        engine_->run();
    }

private:
    std::unique_ptr<detail::Engine> engine_;
};

// Runs a job once. This makes and frees all that a Runner keeps, which can take longer than the
// job.
template <class AnyJob, class Compute>
void run(const Plan& plan, const AnyJob& job, Compute&& compute) {
    Runner(plan, job, std::ref(compute)).run();
}

}  // namespace lanecast
