// Calls a job's function in whichever of its forms it has, and checks how it went.
//
// The function takes one argument in device memory for each of the job's arrays, and then a Chunk.
// In place of the Chunk it may take its rows, its stream and optionally its first row. It issues
// the chunk's work into that stream, and writes all of the chunk's output and nothing beyond. It
// may return a status, such as a cudaError_t or a cublasStatus_t, of which all but 0 are failures.
//
// In its place may stand a set-up call, which takes a Slot and returns the function for that.

#pragma once

#include <tuple>

#include "arguments.hpp"

namespace lanecast {

struct Chunk {
    // The index of its first row in the job.
    size_t first;
    size_t rows;
    cudaStream_t stream;
    // The index of the slot that it is in.
    size_t slot;
};

// A plan keeps a few chunks under way, each in a slot with buffers of its own. A slot is set up
// once for its whole chunks, and once more if a last, shorter one comes into it.
struct Slot {
    size_t index;
    // Those of every chunk that the function will be given.
    size_t rows;
    // The stream of all those chunks. Its GPU is current.
    cudaStream_t stream;
};

namespace detail {

// An array's part of a chunk, on the GPU.
struct Argument {
    void* data = nullptr;
    unsigned long long* count = nullptr;
};

using Function = std::function<void(const std::vector<Argument>&, const Chunk&)>;
using SetUp = std::function<Function(const Slot&)>;

template <class Parameter>
Parameter typed(const Argument& argument) {
    if constexpr (std::is_pointer_v<Parameter>) {
        return static_cast<Parameter>(argument.data);
    } else {
        return {static_cast<decltype(Parameter::data)>(argument.data), argument.count};
    }
}

template <class Call>
void check_outcome(Call call) {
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

template <class Parameters>
struct Forms;

template <class... Parameters>
struct Forms<std::tuple<Parameters...>> {
    template <class Compute, class... Rest>
    static constexpr bool takes = std::is_invocable_v<Compute&, Parameters..., Rest...>;

    template <class Compute>
    static constexpr bool is_function =
        takes<Compute, size_t, cudaStream_t> || takes<Compute, size_t, cudaStream_t, size_t> ||
        takes<Compute, const Chunk&>;

    template <class Compute, size_t... index>
    static auto call(Compute& compute, const std::vector<Argument>& arguments, const Chunk& chunk,
                     std::index_sequence<index...>) {
        if constexpr (takes<Compute, size_t, cudaStream_t>) {
            return compute(typed<Parameters>(arguments[index])..., chunk.rows, chunk.stream);
        } else if constexpr (takes<Compute, size_t, cudaStream_t, size_t>) {
            return compute(typed<Parameters>(arguments[index])..., chunk.rows, chunk.stream,
                           chunk.first);
        } else {
            return compute(typed<Parameters>(arguments[index])..., chunk);
        }
    }

    template <class Compute>
    static Function function(Compute compute) {
        static_assert(
            is_function<Compute>,
            "the function must take a pointer for each of the job's arrays, which is const "
            "for an input, and then a const lanecast::Chunk&");
        auto held = std::make_shared<Compute>(std::move(compute));
        return [held](const std::vector<Argument>& arguments, const Chunk& chunk) {
            using Indices = std::index_sequence_for<Parameters...>;
            check_outcome([&] { return call(*held, arguments, chunk, Indices()); });
        };
    }

    template <class Compute>
    static SetUp set_up(Compute compute) {
        using IsSetUp = std::conjunction<std::bool_constant<!is_function<Compute>>,
                                         std::is_invocable<Compute&, const Slot&>>;
        if constexpr (IsSetUp::value) {
            auto held = std::make_shared<Compute>(std::move(compute));
            return [held](const Slot& slot) {
                Function made = function((*held)(slot));
                check(cudaGetLastError(), "a call in the job's set-up");
                return made;
            };
        } else {
            return [shared = function(std::move(compute))](const Slot&) { return shared; };
        }
    }
};

template <class AnyJob, class Compute>
SetUp set_up_of(const AnyJob&, Compute compute) {
    return Forms<typename AnyJob::Parameters>::set_up(std::move(compute));
}

}  // namespace detail
}  // namespace lanecast
