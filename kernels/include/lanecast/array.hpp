// An array is one of a job's inputs or outputs, with its type left out.

#pragma once

#include "comparing.hpp"
#include "stores.hpp"

namespace lanecast::detail {

// Some of a job's rows.
struct Span {
    size_t first = 0, rows = 0;
};

// The elements of an array that go with a span.
struct Piece {
    size_t first = 0, count = 0;
    // The parts of its halo that lie within the data.
    size_t before = 0, after = 0;

    size_t copied() const { return before + count + after; }
};

inline size_t divided_up(size_t whole, size_t part) { return whole / part + (whole % part > 0); }

enum class Role { input, output, selected, reduced };

struct Array {
    Role role = Role::input;
    size_t element_bytes = 1;
    std::shared_ptr<Store> store;
    // What errors call it, such as "input 2".
    std::string name;

    // Each group of rows has this many elements. Of a selected output, that is the most.
    size_t group_rows = 1, group_elements = 1;
    // Whether a last, shorter group has its elements too.
    bool keeps_short_group = true;
    size_t halo_rows = 0;
    Comparison first_difference;

    // Where a run leaves the number of elements that were selected.
    size_t* selected_count = nullptr;
    // What a reduced output holds before any chunk, and how it takes in a chunk's result.
    std::vector<char> identity;
    std::function<void(void* total, const void* part)> combine;

    size_t halo() const { return halo_rows * group_elements; }

    std::optional<size_t> count() const {
        const std::optional<size_t> bytes = store->bytes();
        return bytes ? std::optional(*bytes / element_bytes) : std::nullopt;
    }

    size_t elements_in(size_t rows) const {
        if (role == Role::reduced) return identity.size() / element_bytes;
        return (keeps_short_group ? divided_up(rows, group_rows) : rows / group_rows) *
               group_elements;
    }

    // With the halo on both sides.
    size_t bytes_in(size_t rows) const { return (elements_in(rows) + 2 * halo()) * element_bytes; }

    Piece piece(Span span) const {
        if (role == Role::reduced || role == Role::selected) return {0, elements_in(span.rows)};
        Piece piece{span.first / group_rows * group_elements, elements_in(span.rows)};
        if (const std::optional<size_t> all = count()) {
            piece.count = std::min(piece.count, *all - piece.first);
            piece.before = std::min(halo(), piece.first);
            piece.after = std::min(halo(), *all - piece.first - piece.count);
        }
        return piece;
    }
};

}  // namespace lanecast::detail
