// Samples a job, so that `lanecast tune` can choose its plan.

#pragma once

#include "checking.hpp"
#include "job.hpp"
#include "pipeline_file.hpp"
#include "staging_survey.hpp"

namespace lanecast {
namespace detail {

// Nobody knows how long a source goes on. This many times what was sampled is long enough for its
// rate to decide the plan.
inline constexpr size_t endless_factor = 16;

// What any plan costs once: streams, events and the set-up of two slots.
inline double setup_time(const Recorded& recorded, const SetUp& set_up, size_t rows) {
    const Plan plan{rows * recorded.layout.row_bytes(), 2, Order::stages, Memory::pageable};
    std::vector<double> times(3);
    for (double& time : times)
        time = nanos_of([&] { Engine(plan, recorded.layout, set_up, {0, recorded.rows}); });
    return median(times);
}

inline void sample(const std::string& path, const Layout& job, const SetUp& set_up) {
    forget_earlier_error();
    Draft file(path);
    require_safe_to_cut(job);
    Findings findings;
    findings.setup_time = first_touch(job);
    const Recorded recorded = record_sources(job);
    if (recorded.rows == 0) throw Error("the job has no rows to sample");
    findings.rows = job.rows.value_or(recorded.rows * (recorded.goes_on ? endless_factor : 1));
    const std::vector<size_t> sizes = sizes_to_sample(recorded.layout, recorded.rows);
    check_cutting(recorded.layout, set_up, recorded.rows);
    const double sink_time = sink_time_per_row(recorded, set_up);

    const Survey survey(recorded.layout, set_up, recorded.rows);
    for (const size_t rows : sizes) {
        if (const std::optional<Sample> sample = survey.sample(rows))
            findings.samples.push_back(*sample);
    }
    if (findings.samples.empty())
        throw Error("the job's function ran out of memory at every size",
                    cudaErrorMemoryAllocation);
    if (std::any_of(job.arrays.begin(), job.arrays.end(), is_staged)) {
        findings.threads = StagingSurvey(job, recorded, set_up).sample(findings.samples);
    }
    for (Sample& sample : findings.samples) {
        sample.read_time += recorded.source_time_per_row * sample.rows;
        sample.write_time += sink_time * sample.rows;
    }
    findings.setup_time += setup_time(recorded, set_up, findings.samples.back().rows);

    const std::string text = pipeline_file(job, survey, findings);
    file.write(text.data(), text.size());
    file.publish();
}

}  // namespace detail

// Times `compute` on chunks of several sizes from all over the data, and writes a pipeline file.
// The job's arrays and files are left as they are. Its sources and sinks are called, for the first
// 256 MiB or two seconds.
//
// It first checks that `compute` stays inside its outputs, and that cutting does not change them.
// Floating-point numbers may differ by rounding, and all else must be equal.
template <class AnyJob, class Compute>
void sample(const std::string& path, const AnyJob& job, Compute&& compute) {
    detail::sample(path, detail::layout_of(job), detail::set_up_of(job, std::ref(compute)));
}

// `same` takes an output of the uncut run and of the cut one, and says whether they agree.
template <class In, class Out, class Compute, class Same>
void sample(const std::string& path, const Job<In, Out>& job, Compute&& compute, Same same) {
    detail::Layout layout = detail::layout_of(job);
    layout.arrays[1].first_difference = detail::comparison_by<Out>(std::move(same));
    detail::sample(path, layout, detail::set_up_of(job, std::ref(compute)));
}

}  // namespace lanecast
