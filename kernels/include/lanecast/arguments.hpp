// Describes a job's inputs and outputs. Each becomes one argument of the job's function.

#pragma once

#include <iterator>

#include "array.hpp"

namespace lanecast {

// A chunk's part of a selected output, in device memory. The function puts elements into `data`,
// and their number into `*count`, which is 0 at first.
template <class T>
struct Selection {
    T* data;
    unsigned long long* count;
};

namespace detail {

template <class T>
Array array_of(Role role, std::shared_ptr<Store> store) {
    Array array;
    array.role = role;
    array.element_bytes = sizeof(T);
    array.store = std::move(store);
    if (role != Role::input) array.first_difference = usual_comparison<T>(role == Role::reduced);
    return array;
}

template <class T>
Array array_in_memory(Role role, const T* data, size_t count) {
    if (data == nullptr && count > 0) {
        throw Error(role == Role::input ? "the job's input is null" : "the job's output is null");
    }
    return array_of<T>(role, std::make_shared<MemoryStore>(data, count * sizeof(T)));
}

inline size_t at_least_one(size_t number, const char* name) {
    if (number == 0) throw Error(std::string("the job's `") + name + "` must be at least 1");
    return number;
}

inline Array per_row(Array array, size_t elements) {
    array.group_elements = at_least_one(elements, "per_row");
    return array;
}

template <class Container>
using ElementOf = std::remove_pointer_t<decltype(std::data(std::declval<Container&>()))>;

// So that a literal may stand for a number of any type.
template <class T>
using Exactly = std::enable_if_t<true, T>;

}  // namespace detail

template <class T>
struct Input {
    using Parameter = const T*;
    detail::Array array;

    // The elements in each row, which are otherwise 1.
    [[nodiscard]] Input per_row(size_t elements) const {
        return {detail::per_row(array, elements)};
    }

    // A chunk may also read this many rows before and after its own. Beyond the data, they are
    // zero.
    [[nodiscard]] Input with_halo(size_t rows) const {
        Input changed = *this;
        changed.array.halo_rows = rows;
        return changed;
    }
};

template <class T>
struct Output {
    using Parameter = T*;
    detail::Array array;

    // The elements for each row, or with `every` for each group of rows.
    [[nodiscard]] Output per_row(size_t elements) const {
        return {detail::per_row(array, elements)};
    }

    // One row of output for each `rows` of input, and one for any that are left at the end.
    [[nodiscard]] Output every(size_t rows) const {
        Output changed = *this;
        changed.array.group_rows = detail::at_least_one(rows, "every");
        return changed;
    }

    // The same, but rows that are left at the end give nothing.
    [[nodiscard]] Output every_whole(size_t rows) const {
        Output changed = every(rows);
        changed.array.keeps_short_group = false;
        return changed;
    }

    // `same` takes an element of an uncut run and of a cut one, and says whether they agree.
    template <class Same>
    [[nodiscard]] Output compared_by(Same same) const {
        Output changed = *this;
        changed.array.first_difference = detail::comparison_by<T>(std::move(same));
        return changed;
    }
};

template <class T>
struct Selected {
    using Parameter = Selection<T>;
    detail::Array array;
};

// An array in any memory, that of a GPU too. It must outlive the job.
template <class T>
Input<T> input(const T* data, size_t count) {
    return {detail::array_in_memory(detail::Role::input, data, count)};
}

template <class Container, class T = detail::ElementOf<Container>>
auto input(Container& data) {
    return input<std::remove_const_t<T>>(std::data(data), std::size(data));
}

template <class T>
Output<T> output(T* data, size_t count) {
    return {detail::array_in_memory<T>(detail::Role::output, data, count)};
}

template <class Container, class T = detail::ElementOf<Container>>
Output<T> output(Container& data) {
    return output<T>(std::data(data), std::size(data));
}

// A file of raw elements, of any size.
template <class T>
Input<T> from_file(const std::string& path) {
    return {detail::array_of<T>(detail::Role::input, std::make_shared<detail::InputFile>(path))};
}

// The file appears when a run has succeeded.
template <class T>
Output<T> to_file(const std::string& path) {
    return {detail::array_of<T>(detail::Role::output, std::make_shared<detail::OutputFile>(path))};
}

// `read(T* data, size_t most)` writes some elements and returns their number, or 0 at the end.
// It is called on a thread of its own, and throws if it fails.
template <class T, class Read>
Input<T> source(Read read) {
    auto untyped = [held = std::make_shared<Read>(std::move(read))](void* to, size_t most) {
        return static_cast<size_t>((*held)(static_cast<T*>(to), most));
    };
    auto store = std::make_shared<detail::Source>(std::move(untyped), sizeof(T));
    return {detail::array_of<T>(detail::Role::input, std::move(store))};
}

// `write(const T* data, size_t count)` is given each chunk's output, in order. It is called on a
// thread of its own, and throws if it fails.
template <class T, class Write>
Output<T> sink(Write write) {
    auto untyped = [held = std::make_shared<Write>(std::move(write))](const void* from,
                                                                      size_t count) {
        (*held)(static_cast<const T*>(from), count);
    };
    auto store = std::make_shared<detail::Sink>(std::move(untyped), sizeof(T));
    return {detail::array_of<T>(detail::Role::output, std::move(store))};
}

// An output whose size only the GPU knows. Its rows say how much a chunk may give at most, and
// the chunks' elements are joined in order.
template <class T>
Selected<T> selected(Output<T> output) {
    output.array.role = detail::Role::selected;
    return {std::move(output.array)};
}

// The same, with their number left in `count` after each run.
template <class T>
Selected<T> selected(Output<T> output, size_t& count) {
    output.array.selected_count = &count;
    return selected(std::move(output));
}

// A result over all the data, such as a histogram. The function is given an array that is filled
// with `identity`, and leaves its chunk's result there. The host combines those, element by
// element.
template <class T, class Combine = std::plus<T>>
Output<T> reduced(Output<T> output, Combine combine = {}, detail::Exactly<T> identity = {}) {
    const std::optional<size_t> count = output.array.count();
    if (!count) throw Error("a reduced output must be an array, and no file or sink");
    detail::Array& array = output.array;
    array.role = detail::Role::reduced;
    array.first_difference = detail::usual_comparison<T>(true);
    const auto* bytes = reinterpret_cast<const char*>(&identity);
    for (size_t index = 0; index < *count; ++index) {
        array.identity.insert(array.identity.end(), bytes, bytes + sizeof(T));
    }
    array.combine = [combine, elements = *count](void* total, const void* part) {
        T* first = static_cast<T*>(total);
        std::transform(first, first + elements, static_cast<const T*>(part), first, combine);
    };
    return output;
}

}  // namespace lanecast
