// Writes what was sampled as a pipeline file, for `lanecast tune`.

#pragma once

#include "survey.hpp"

namespace lanecast::detail {

struct Findings {
    size_t rows = 0;
    // The largest first.
    std::vector<Sample> samples;
    double setup_time = 0;
    int threads = 0;
};

inline std::string gpu_model() {
    cudaDeviceProp properties{};
    LANECAST_CALL(cudaGetDeviceProperties, &properties, current_device());
    return properties.name;
}

inline std::string quoted_time(double nanos) {
    return '"' + std::to_string(std::llround(std::max(nanos, 1.0))) + " ns\"";
}

// With a point, whatever the program's locale.
inline std::string in_hundredths(double number) {
    const long long hundredths = std::llround(100 * number);
    return std::to_string(hundredths / 100) + "." +
           std::to_string(100 + hundredths % 100).substr(1);
}

inline std::string memory_word(const Store& store) {
    switch (store.place()) {
        case Place::pinned: return "pinned";
        case Place::ordinary:
            return is_mapped_file(store.address(), *store.bytes()) ? "mapped" : "ordinary";
        case Place::mixed: return "mapped";
        case Place::device: return "device";
        case Place::file: return "file";
        case Place::stream: break;
    }
    return "stream";
}

// The bytes that an array has in `rows`. Of a selected one, that is what it gave on average.
inline size_t expected_bytes(const Layout& job, size_t index, size_t rows, const Survey& survey) {
    const Array& array = job.arrays[index];
    if (array.role == Role::selected) return std::llround(survey.bytes_per_row(index) * rows);
    return array.piece({0, rows}).count * array.element_bytes;
}

inline std::string describe_arrays(const Layout& job, size_t rows, const Survey& survey) {
    // For the inputs, and for the outputs.
    size_t totals[2] = {}, reduced = 0, halo = 0;
    std::string lists[2];
    bool is_streamed = false;
    for (size_t index = 0; index < job.arrays.size(); ++index) {
        const Array& array = job.arrays[index];
        const size_t bytes = expected_bytes(job, index, rows, survey);
        if (array.role == Role::reduced) {
            reduced += bytes;
            continue;
        }
        const int side = array.role == Role::input ? 0 : 1;
        totals[side] += bytes;
        halo += 2 * array.halo() * array.element_bytes;
        is_streamed |= array.store->address() == nullptr && array.count() != 0u;
        lists[side] += "  { bytes = " + std::to_string(bytes) + ", memory = \"" +
                       memory_word(*array.store) + '"' +
                       (array.role == Role::selected ? ", selected = true" : "") + " },\n";
    }
    std::string text =
        "input = " + std::to_string(totals[0]) + "\noutput = " + std::to_string(totals[1]) + "\n";
    text += "align = " + std::to_string(job.step() * job.row_bytes()) + "\n";
    text += "halo = " + std::to_string(std::min(halo, totals[0])) + "\n";
    if (reduced > 0) text += "reduced = " + std::to_string(reduced) + "\n";
    if (is_streamed) text += "runs = 1\n";
    return text + "inputs = [\n" + lists[0] + "]\noutputs = [\n" + lists[1] + "]\n";
}

inline std::string describe_sample(const Layout& job, const Sample& sample, const Survey& survey) {
    // A selected output has room on the GPU for more than it gives.
    size_t scratch = sample.scratch_bytes;
    for (size_t index = 0; index < job.arrays.size(); ++index) {
        if (job.arrays[index].role != Role::selected) continue;
        const size_t room = job.arrays[index].bytes_in(sample.rows);
        scratch += room - std::min(room, expected_bytes(job, index, sample.rows, survey));
    }
    std::string text = "  { input = " + std::to_string(sample.rows * job.row_bytes()) +
                       ", kernel_time = " + quoted_time(sample.kernels.whole);
    if (sample.wait != Wait::nothing) {
        text += sample.wait == Wait::stream ? ", waits = \"stream\"" : ", waits = \"device\"";
        text += ", between_waits = " + quoted_time(sample.between_waits);
        text += ", after_waits = " + quoted_time(sample.kernels.after_wait);
    }
    if (sample.read_time > 0) text += ", read_time = " + quoted_time(sample.read_time);
    if (sample.write_time > 0) text += ", write_time = " + quoted_time(sample.write_time);
    if (const auto [in, out] = sample.copy_slowdown; in > 1 || out > 1) {
        text += ", copy_slowdown = [" + in_hundredths(in) + ", " + in_hundredths(out) + "]";
    }
    if (scratch > 0) text += ", scratch = " + std::to_string(scratch);
    return text + " },\n";
}

inline std::string pipeline_file(const Layout& job, const Survey& survey,
                                 const Findings& findings) {
    // The issue time counts where chunks are many, so the smaller half of the sizes gives it.
    std::vector<double> issue_times;
    std::string samples;
    for (const Sample& sample : findings.samples) {
        issue_times.push_back(sample.issue_time);
        samples += describe_sample(job, sample, survey);
    }
    issue_times.erase(issue_times.begin(), issue_times.begin() + issue_times.size() / 2);

    std::string text = "# Sampled by lanecast.hpp. Sizes are in bytes.\nversion = 1\n";
    text += "job = \"" + job.signature() + "\"\nrecorded_on = \"" + gpu_model() + "\"\n";
    if (!job.rows)
        text +=
            "# A source has no known length. For the time of yours, give --input and --output.\n";
    text += describe_arrays(job, findings.rows, survey);
    text += "device_memory = " + std::to_string(free_device_bytes()) + "\n";
    // With one stream for them all, the kernels run as they were sampled: one at a time.
    text += "prefer = \"stages\"\n";
    if (!job.concurrent) text += "serial_kernels = true\n";
    if (findings.threads > 0)
        text += "staging_threads = " + std::to_string(findings.threads) + "\n";
    text += "issue_time = " + quoted_time(median(issue_times)) + "\n";
    text += "setup_time = " + quoted_time(findings.setup_time) + "\n";
    if (!survey.work().empty()) {
        text += "work = [";
        for (const double work : survey.work()) text += std::to_string(std::llround(work)) + ", ";
        text += "]\n";
    }
    return text + "samples = [\n" + samples + "]\n";
}

}  // namespace lanecast::detail
