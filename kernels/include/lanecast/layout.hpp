// A layout is a job with its types left out. It knows where the job can be cut.

#pragma once

#include <numeric>

#include "array.hpp"

namespace lanecast::detail {

struct Layout {
    // In the order of the function's arguments.
    std::vector<Array> arrays;
    // Unknown if sources alone give them.
    std::optional<size_t> rows;
    size_t align = 1;
    bool concurrent = false;
    std::string name;

    // Chunks start at multiples of this many rows.
    size_t step() const {
        size_t step = align;
        for (const Array& array : arrays) step = std::lcm(step, array.group_rows);
        return step;
    }

    // A plan gives the size of its chunks in bytes of input.
    size_t row_bytes() const {
        size_t bytes = 0;
        for (const Array& array : arrays) {
            if (array.role == Role::input) bytes += array.group_elements * array.element_bytes;
        }
        return bytes;
    }

    // What a chunk of all arrays takes on the GPU.
    size_t bytes_in(size_t chunk_rows) const {
        size_t bytes = 0;
        for (const Array& array : arrays) bytes += array.bytes_in(chunk_rows);
        return bytes;
    }

    // The whole steps that fit in about `bytes`, and at least one.
    size_t rows_within(size_t bytes) const {
        const size_t step_bytes = bytes_in(2 * step()) - bytes_in(step());
        return std::max<size_t>(bytes / step_bytes, 1) * step();
    }

    // All that a plan is made for, apart from the job's length and its kinds of memory.
    std::string signature() const {
        constexpr const char* roles[] = {"in", "out", "selected", "reduced"};
        std::string text = name.empty() ? "" : name + ": ";
        auto needs_escape = [](unsigned char letter) {
            return letter < ' ' || letter > '~' || std::strchr("\"'\\#", letter);
        };
        std::replace_if(text.begin(), text.end(), needs_escape, '_');
        for (const Array& array : arrays) {
            const size_t bytes = array.elements_in(array.group_rows) * array.element_bytes;
            text += roles[static_cast<int>(array.role)] + (" " + std::to_string(bytes));
            if (array.group_rows > 1) text += "/" + std::to_string(array.group_rows);
            if (array.halo_rows > 0) text += " halo " + std::to_string(array.halo_rows);
            text += ", ";
        }
        return text + "align " + std::to_string(align);
    }
};

inline void name_arrays(std::vector<Array>& arrays) {
    size_t inputs = 0, outputs = 0;
    for (Array& array : arrays) {
        const bool is_input = array.role == Role::input;
        array.name =
            is_input ? "input " + std::to_string(++inputs) : "output " + std::to_string(++outputs);
    }
    if (inputs == 0) throw Error("the job has no input");
}

inline bool has_fixed_rows(const Array& array) {
    return (array.role == Role::input || array.role == Role::output) && array.count();
}

// The rows that all arrays and files agree on.
inline std::optional<size_t> common_rows(const std::vector<Array>& arrays) {
    auto tells_rows = [](const Array& array) {
        return has_fixed_rows(array) && array.group_rows == 1;
    };
    const auto first = std::find_if(arrays.begin(), arrays.end(), tells_rows);
    std::optional<size_t> rows;
    for (const Array& array : arrays) {
        if (!has_fixed_rows(array)) continue;
        if (first == arrays.end()) {
            throw Error(array.name + " has a fixed size, and the source has none; give it a sink");
        }
        const size_t row_bytes = array.group_elements * array.element_bytes;
        if (*array.store->bytes() % row_bytes != 0) {
            throw Error(array.name + " has " + std::to_string(*array.store->bytes()) + " bytes, " +
                        "which are no whole number of its rows of " + std::to_string(row_bytes));
        }
        rows = *first->count() / first->group_elements;
        if (*array.count() != array.elements_in(*rows)) {
            throw Error("the job's arrays have unequal rows: " + first->name + " has " +
                        std::to_string(*rows) + ", for which " + array.name + " needs " +
                        std::to_string(array.elements_in(*rows)) + " elements, and it has " +
                        std::to_string(*array.count()));
        }
    }
    return rows;
}

inline bool overlap(const Array& one, const Array& other) {
    if (&one == &other || !one.store->address() || !other.store->address()) return false;
    const auto start = [](const Array& array) {
        return reinterpret_cast<std::uintptr_t>(array.store->address());
    };
    const auto end = [&](const Array& array) { return start(array) + *array.store->bytes(); };
    return std::max(start(one), start(other)) < std::min(end(one), end(other));
}

inline bool is_overwritten(const Array& input, const Layout& layout) {
    auto overwrites = [&](const Array& array) {
        return array.role != Role::input && overlap(array, input);
    };
    return std::any_of(layout.arrays.begin(), layout.arrays.end(), overwrites);
}

// A chunk's output may take the place of its own input, but never of what another chunk reads.
inline void require_safe_to_cut(const Layout& layout) {
    for (const Array& output : layout.arrays) {
        for (const Array& other : layout.arrays) {
            if (output.role == Role::input || !overlap(output, other)) continue;
            const bool is_in_place = output.role == Role::output && other.role == Role::input &&
                                     output.store->address() == other.store->address() &&
                                     output.elements_in(layout.step()) * output.element_bytes ==
                                         other.elements_in(layout.step()) * other.element_bytes;
            if (is_in_place && other.halo() == 0) continue;
            const char* lost = is_in_place                 ? "halo"
                               : other.role == Role::input ? "input"
                                                           : "output";
            throw Error(output.name + " overlaps " + other.name +
                        ", so one chunk would overwrite " + "the " + lost +
                        " of another; give the output an array of its own");
        }
    }
}

}  // namespace lanecast::detail
