// A job is data to be computed on, in rows that can be cut into chunks.

#pragma once

#include <tuple>

#include "arguments.hpp"
#include "layout.hpp"

namespace lanecast {

// Any inputs and outputs with equal rows, in the order in which the job's function takes them. An
// output may be the very same memory as an input that has no halo, but must not overlap otherwise.
template <class... Arguments>
struct Rows {
    using Parameters = std::tuple<typename Arguments::Parameter...>;

    explicit Rows(Arguments... arguments) : arrays{std::move(arguments.array)...} {}

    std::vector<detail::Array> arrays;
    // Every chunk but the last is a multiple of this many rows.
    size_t align = 1;
    // Lets the kernels of several chunks run side by side, if the plan has several streams. Set it
    // only if they share no scratch memory, such as one cuFFT plan's or one cuBLAS handle's.
    bool concurrent = false;
    // Tells its plans from those of other jobs with arrays of the same shape.
    std::string name;
};

// One input and one output. Each element of the input is a row, and each chunk's output is the same
// share of `output` as its input is of `input`.
template <class In, class Out>
struct Job {
    using Parameters = std::tuple<const In*, Out*>;

    const In* input = nullptr;
    size_t input_count = 0;
    Out* output = nullptr;
    size_t output_count = 0;
    size_t align = 1;
    // A chunk may also read in[-halo] to in[count + halo - 1]. Beyond the data, these are zero.
    size_t halo = 0;
    bool concurrent = false;
    std::string name = {};
};

namespace detail {

template <class... Arguments>
Layout layout_of(const Rows<Arguments...>& job) {
    Layout layout{job.arrays, {}, at_least_one(job.align, "align"), job.concurrent, job.name};
    name_arrays(layout.arrays);
    for (const Array& array : layout.arrays) {
        if (array.halo() > 0 && !array.count()) {
            throw Error(array.name + " is a source, which cannot be read twice for a halo");
        }
    }
    layout.rows = common_rows(layout.arrays);
    return layout;
}

// Whether `outputs` is what `inputs` give, if each `group` of them gives `each`, and those that are
// left over give nothing, their share or all of `each`.
inline bool is_decimated(size_t inputs, size_t outputs, size_t group, size_t each) {
    const size_t whole = inputs / group * each, left = inputs % group * each;
    return each > 0 && left > 0 &&
           (outputs == whole || outputs == whole + left / group ||
            outputs == whole + divided_up(left, group) || outputs == whole + each);
}

// Finds the output's groups from the two counts. Their exact ratio holds if it lets the job be cut
// as finely as `align` does. Otherwise the job may decimate data that ends within a group.
inline void find_groups(Array& output, size_t inputs, size_t align) {
    const size_t outputs = *output.count(), groups = std::gcd(inputs, outputs);
    output.group_rows = inputs / groups;
    output.group_elements = outputs / groups;
    if (output.group_rows <= align) return;
    const double share = static_cast<double>(outputs) / static_cast<double>(inputs);
    const auto each = static_cast<size_t>(std::llround(share * static_cast<double>(align)));
    if (is_decimated(inputs, outputs, align, each)) {
        output.group_rows = align;
        output.group_elements = each;
    } else if (groups == 1) {
        throw Error(std::to_string(inputs) + " inputs and " + std::to_string(outputs) +
                    " outputs have no equal shares to cut. If the job decimates, set `align` to " +
                    "its factor. For a sum or a histogram, use lanecast::reduced");
    }
}

template <class In, class Out>
Layout layout_of(const Job<In, Out>& job) {
    if (job.input == nullptr || job.input_count == 0) throw Error("the job has no input");
    Layout layout{{input(job.input, job.input_count).with_halo(job.halo).array,
                   output(job.output, job.output_count).array},
                  job.input_count,
                  at_least_one(job.align, "align"),
                  job.concurrent,
                  job.name};
    name_arrays(layout.arrays);
    find_groups(layout.arrays[1], job.input_count, job.align);
    return layout;
}

}  // namespace detail
}  // namespace lanecast
