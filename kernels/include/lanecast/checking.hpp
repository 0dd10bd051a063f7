// Checks that cutting a job into chunks does not change its outputs.

#pragma once

#include "engine.hpp"
#include "stand_ins.hpp"

namespace lanecast::detail {

// Has every chunk computed in painted buffers.
class Painter : public Inspector {
public:
    explicit Painter(Paint paint) : paint_(paint) {}

    void before(Stage stage, const Chunk& chunk, const Workspace& workspace) override {
        for (auto& transfer : workspace.transfers()) {
            const Stage first_use = transfer->array().role == Role::input ? filling : computing;
            if (stage == first_use) transfer->buffer(chunk.slot).paint_all(paint_, chunk.stream);
        }
    }

    void after(Stage stage, const Chunk& chunk, const Workspace& workspace) override {
        if (stage == computing) workspace.require_paint_around_outputs(chunk, paint_);
    }

private:
    Paint paint_;
};

// One for each output, in order.
using Results = std::vector<std::shared_ptr<Scratch>>;

inline Results results_of(const Layout& layout, const SetUp& set_up, Span span, size_t chunk_rows,
                          Paint paint) {
    Results results;
    const Layout diverted = with_outputs_in(layout, [&](const Array& array) {
        return results.emplace_back(std::make_shared<Scratch>(array.bytes_in(span.rows)));
    });
    const Plan plan{chunk_rows * layout.row_bytes(), 1, Order::depth, Memory::pageable};
    Painter painter(paint);
    Engine(plan, diverted, set_up, span, &painter).run();
    return results;
}

// The same for any order of the elements. Paint is left out, as a struct's padding has it.
inline size_t fingerprint(const Scratch& result, size_t element_bytes) {
    auto is_paint = [](unsigned char byte) { return byte == first_paint || byte == second_paint; };
    size_t sum = 0;
    std::string element;
    for (size_t at = 0; at < result.written(); at += element_bytes) {
        element.assign(result.data() + at, element_bytes);
        std::replace_if(element.begin(), element.end(), is_paint, '\0');
        sum += std::hash<std::string>()(element);
    }
    return sum;
}

// The index of the first element that differs, if one does. Rounding is judged by the usual size
// of the numbers nearby.
inline std::optional<size_t> first_difference(const Array& array, const Scratch& uncut,
                                              const Scratch& cut) {
    constexpr size_t nearby_bytes = 4 << 20;
    const size_t size = array.element_bytes,
                 count = std::min(uncut.written(), cut.written()) / size;
    const size_t block = std::max<size_t>(nearby_bytes / size, 1);
    for (size_t first = 0; first < count; first += block) {
        const size_t taken = std::min(block, count - first);
        const char *expected = uncut.data() + first * size, *actual = cut.data() + first * size;
        if (std::memcmp(expected, actual, taken * size) == 0) continue;
        if (const size_t off = array.first_difference(expected, actual, taken); off < taken)
            return first + off;
    }
    return uncut.written() == cut.written() ? std::nullopt : std::optional(count);
}

inline void require_same(const Array& array, Span span, const Scratch& uncut, const Scratch& cut) {
    const std::optional<size_t> off = first_difference(array, uncut, cut);
    if (!off) return;
    const size_t size = array.element_bytes;
    // Atomic counters select in any order.
    if (array.role == Role::selected && fingerprint(uncut, size) == fingerprint(cut, size)) return;

    const std::string element =
        "element " + std::to_string(array.piece(span).first + *off) + " of " + array.name;
    const bool is_in_both = *off * size < std::min(uncut.written(), cut.written());
    if (is_in_both &&
        compare_bytes(uncut.data() + *off * size, cut.data() + *off * size, size).first == size) {
        throw Error("the job's function leaves " + element + " unwritten, or adds to it");
    }
    const std::string causes =
        array.role == Role::reduced
            ? "The chunks' results may need another way to combine them, or another identity"
            : "The function reads beyond its halo, needs a larger `align` or its chunk's first "
              "row, or "
              "uses what the output held";
    throw Error("cutting the job into chunks changes " + element + ". " + causes + ". If it only " +
                "rounds otherwise, give the output a rule with `compared_by`, or `sample` a fourth "
                "argument");
}

// Runs the end of the first `rows` uncut, and then in pieces. The memory around the two is painted
// differently, so that a function which reads any of it gives two different results.
inline void check_cutting(const Layout& layout, const SetUp& set_up, size_t rows) {
    // No power of two, so that the cuts do not fall between the data's own rows by luck.
    constexpr size_t pieces = 7, most_bytes = 256 << 20;
    const size_t step = layout.step();
    const size_t most_rows =
        std::max(layout.rows_within(std::min(free_device_bytes() / 4, most_bytes)), 2 * step);
    const size_t first = rows > most_rows ? divided_up(rows - most_rows, step) * step : 0;
    const Span span{first, rows - first};

    const Results uncut = results_of(layout, set_up, span, span.rows, first_paint);
    const Results cut =
        results_of(layout, set_up, span, (span.rows / step / pieces + 1) * step, second_paint);
    size_t index = 0;
    for (const Array& array : layout.arrays) {
        if (array.role == Role::input) continue;
        require_same(array, span, *uncut[index], *cut[index]);
        ++index;
    }
}

}  // namespace lanecast::detail
