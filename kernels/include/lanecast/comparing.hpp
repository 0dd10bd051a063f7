// Tells whether the outputs of a cut run and of an uncut one agree, as far as their type allows.

#pragma once

#include <vector_types.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <functional>
#include <limits>
#include <type_traits>
#include <utility>

namespace lanecast::detail {

// A byte that memory is filled with, to see what is written. As numbers they are huge or NaN.
enum Paint : unsigned char { first_paint = 0x5a, second_paint = 0xfe };

// The kind of number that an output consists of, where that is known.
template <class T>
struct NumberIn {
    using Type = T;
};
template <class T>
struct NumberIn<std::complex<T>> {
    using Type = T;
};
template <class T, size_t count>
struct NumberIn<std::array<T, count>> : NumberIn<T> {};
template <>
struct NumberIn<float2> : NumberIn<float> {};
template <>
struct NumberIn<float3> : NumberIn<float> {};
template <>
struct NumberIn<float4> : NumberIn<float> {};
template <>
struct NumberIn<double2> : NumberIn<double> {};

// Such as __half and __nv_bfloat16, which this header does not include.
template <class T>
constexpr bool is_narrow_float =
    std::is_class_v<T> && sizeof(T) <= 2 && std::is_constructible_v<T, float> &&
    std::is_constructible_v<float, T>;

template <class Number>
double value_of(const Number& number) {
    if constexpr (is_narrow_float<Number>) {
        return static_cast<float>(number);
    } else {
        return static_cast<double>(number);
    }
}

// The share by which a library's other kernel for another size may move a result. Narrow numbers
// are summed as floats, while wide ones are rounded at each term.
template <class Number>
double rounding_of() {
    constexpr double narrow_roundings = 4, wide_roundings = 256;
    if constexpr (is_narrow_float<Number>) {
        float step = 1;
        while (value_of(Number(1 + step / 2)) > 1) step /= 2;
        return narrow_roundings * step;
    } else {
        return wide_roundings * std::numeric_limits<Number>::epsilon();
    }
}

// The index of the first number that differs by more than rounding, or else `count`. Terms may
// cancel, so a small number is allowed the rounding of a usual one.
template <class Number>
size_t first_number_off(const Number* expected, const Number* actual, size_t count,
                        double rounding) {
    double usual = 0;
    for (size_t index = 0; index < count; ++index) {
        const double size = std::abs(value_of(expected[index]));
        if (std::isfinite(size)) usual += size / static_cast<double>(count);
    }
    for (size_t index = 0; index < count; ++index) {
        const double right = value_of(expected[index]), given = value_of(actual[index]);
        const bool is_same = right == given || (std::isnan(right) && std::isnan(given));
        const double allowed = rounding * std::max(std::abs(right), usual);
        if (!is_same && !(std::isfinite(right) && std::abs(right - given) <= allowed)) return index;
    }
    return count;
}

// How many of an element's bytes neither run wrote, and whether the others are equal.
inline std::pair<size_t, bool> compare_bytes(const void* uncut, const void* cut, size_t bytes) {
    const auto* expected = static_cast<const unsigned char*>(uncut);
    const auto* actual = static_cast<const unsigned char*>(cut);
    size_t unwritten = 0, equal = 0;
    for (size_t byte = 0; byte < bytes; ++byte) {
        unwritten += expected[byte] == first_paint && actual[byte] == second_paint;
        equal += expected[byte] == actual[byte];
    }
    return {unwritten, unwritten + equal == bytes};
}

// Gives the index of the first element that cutting has changed, or else `count`.
using Comparison = std::function<size_t(const void* uncut, const void* cut, size_t count)>;

template <class T, class Same>
Comparison comparison_by(Same same) {
    return [same](const void* uncut, const void* cut, size_t count) mutable {
        const T* first = static_cast<const T*>(uncut);
        const auto off =
            std::mismatch(first, first + count, static_cast<const T*>(cut), std::ref(same));
        return static_cast<size_t>(off.first - first);
    };
}

// A sum over all the data, added up in another order, keeps only half as many digits.
template <class T>
Comparison usual_comparison([[maybe_unused]] bool is_long_sum) {
    using Number = typename NumberIn<T>::Type;
    if constexpr (std::is_floating_point_v<Number> || is_narrow_float<Number>) {
        const double rounding =
            is_long_sum ? std::sqrt(rounding_of<Number>()) : rounding_of<Number>();
        return [rounding](const void* uncut, const void* cut, size_t count) {
            constexpr size_t parts = sizeof(T) / sizeof(Number);
            auto numbers = [](const void* elements) {
                return static_cast<const Number*>(elements);
            };
            return first_number_off(numbers(uncut), numbers(cut), count * parts, rounding) / parts;
        };
    } else {
        // A struct's padding is never written.
        return comparison_by<T>([](const T& one, const T& other) {
            const auto [unwritten, rest_is_equal] = compare_bytes(&one, &other, sizeof(T));
            return rest_is_equal && unwritten < sizeof(T);
        });
    }
}

}  // namespace lanecast::detail
