// A workspace holds the slots' buffers and functions, and takes a chunk through each step.

#pragma once

#include <map>

#include "layout.hpp"
#include "outputs.hpp"

namespace lanecast::detail {

class Workspace {
public:
    Workspace(const Layout& layout, SetUp set_up, Memory memory, int threads)
        : set_up_(std::move(set_up)), arguments_(layout.arrays.size()) {
        for (const Array& array : layout.arrays) {
            const Place place = array.store->place();
            const Route route = route_for(array, place, memory);
            transfers_.push_back(transfer_for(array, route, layout));
            is_pageable_ |=
                route == Route::direct && place == Place::ordinary && memory == Memory::pageable;
            const bool is_input = array.role == Role::input;
            const bool is_streamed = place == Place::file || place == Place::stream;
            Side& side = is_input ? inputs_ : outputs_;
            side.needs_host |= transfers_.back()->needs_host();
            side.needs_thread |= is_streamed;
            selects_ |= array.role == Role::selected;
            const bool is_copied =
                is_streamed ? is_input && place == Place::file : array.role != Role::reduced;
            if (route == Route::staged && is_copied)
                crew_.grow_to(threads > 0 ? threads : usual_threads());
        }
    }

    // What the host must do for the inputs, or for the outputs, of each chunk.
    struct Side {
        bool needs_host = false;
        // A file or a function may block for long.
        bool needs_thread = false;
    };

    const Side& inputs() const { return inputs_; }
    const Side& outputs() const { return outputs_; }
    bool selects() const { return selects_; }
    bool can_be_captured() const {
        return !(inputs_.needs_host || outputs_.needs_host || is_pageable_);
    }
    const std::vector<std::unique_ptr<Transfer>>& transfers() const { return transfers_; }

    // On the current device.
    void add_slot(size_t rows, cudaStream_t stream) {
        for (auto& transfer : transfers_) transfer->add_slot(rows, stream);
    }

    // The function for this chunk's slot and size, which is set up on its first use.
    const Function& function_for(const Chunk& chunk) {
        const auto key = std::pair(chunk.slot, chunk.rows);
        if (functions_.count(key) == 0)
            functions_[key] = set_up_({chunk.slot, chunk.rows, chunk.stream});
        return functions_[key];
    }

    // Sources may end elsewhere on each run, and the set-ups of their last chunks must not pile up.
    void keep_functions_for(size_t rows) {
        for (auto each = functions_.begin(); each != functions_.end();) {
            each = each->first.second == rows ? std::next(each) : functions_.erase(each);
        }
    }

    void begin() {
        for (auto& transfer : transfers_) transfer->begin();
    }

    // Gives the rows that there were, which are fewer only if `may_end`.
    size_t read(const Chunk& chunk, bool may_end) {
        std::optional<size_t> agreed = may_end ? std::nullopt : std::optional(chunk.rows);
        for (auto& transfer : transfers_) {
            if (transfer->array().role != Role::input) continue;
            const size_t rows = transfer->read(chunk);
            if (rows != agreed.value_or(rows)) {
                throw Error("the job's arrays have unequal rows: " + transfer->array().name +
                            " has " +
                            (rows < *agreed ? "only " + std::to_string(chunk.first + rows)
                                            : "over " + std::to_string(chunk.first + *agreed)));
            }
            agreed = rows;
        }
        return *agreed;
    }

    void send(const Chunk& chunk) {
        for (auto& transfer : transfers_) transfer->send(chunk);
    }

    void compute(const Chunk& chunk) {
        for (size_t index = 0; index < transfers_.size(); ++index) {
            arguments_[index] = transfers_[index]->prepare(chunk);
        }
        function_for(chunk)(arguments_, chunk);
    }

    void fetch(const Chunk& chunk) {
        for (auto& transfer : transfers_) transfer->fetch(chunk);
    }

    void collect(const Chunk& chunk) {
        for (auto& transfer : transfers_) transfer->collect(chunk);
    }

    void end(bool is_complete) {
        for (auto& transfer : transfers_) transfer->end(is_complete);
    }

    void paint_output_margins(const Chunk& chunk, Paint paint) const {
        for (auto& transfer : transfers_) {
            if (has_output_buffer(*transfer))
                transfer->buffer(chunk.slot).paint_margins(paint, chunk.stream);
        }
    }

    void require_paint_around_outputs(const Chunk& chunk, Paint paint) const {
        for (auto& transfer : transfers_) {
            if (!has_output_buffer(*transfer)) continue;
            const size_t count = transfer->piece(chunk).count;
            if (transfer->buffer(chunk.slot)
                    .has_paint_around(transfer->bytes(count), paint, chunk.stream))
                continue;
            throw Error(
                "the job's function writes outside " + transfer->array().name + ", which for " +
                "a chunk of " + std::to_string(chunk.rows) + " rows has " + std::to_string(count) +
                " elements. For a result over all the data, such as a sum or a histogram, " +
                "use lanecast::reduced");
        }
    }

private:
    static size_t usual_threads() {
        return std::clamp(std::thread::hardware_concurrency(), 1u, 8u);
    }

    static bool has_output_buffer(const Transfer& transfer) {
        return transfer.array().role != Role::input && transfer.buffer(0);
    }

    Route route_for(const Array& array, Place place, Memory memory) {
        const bool is_by_row = array.role == Role::input || array.role == Role::output;
        if (array.role == Role::reduced || array.store->address() == nullptr) {
            return array.count() == 0u ? Route::direct : Route::staged;
        }
        if (place == Place::device) return Route::direct;
        if (place == Place::pinned) {
            return memory == Memory::zero_copy && is_by_row ? Route::zero_copy : Route::direct;
        }
        if (memory == Memory::pinned || memory == Memory::zero_copy) {
            throw Error("this plan needs pinned data, and " + array.name + " is not all pinned: " +
                        "allocate it with cudaMallocHost, or sample and tune the job as it is");
        }
        if (place == Place::mixed) return Route::staged;
        if (memory == Memory::pageable) return is_by_row ? Route::direct : Route::staged;
        return memory == Memory::registered && register_memory(*array.store) ? Route::direct
                                                                             : Route::staged;
    }

    bool register_memory(const Store& store) {
        if (is_mapped_file(store.address(), *store.bytes())) return false;
        return registrations_.emplace_back(try_to_register(store.address(), *store.bytes())) !=
               nullptr;
    }

    std::unique_ptr<Transfer> transfer_for(const Array& array, Route route, const Layout& layout) {
        switch (array.role) {
            case Role::input:
                return std::make_unique<InputTransfer>(array, route, crew_,
                                                       is_overwritten(array, layout));
            case Role::output: return std::make_unique<OutputTransfer>(array, route, crew_);
            case Role::selected: return std::make_unique<SelectedTransfer>(array, route, crew_);
            case Role::reduced: break;
        }
        return std::make_unique<ReducedTransfer>(array, crew_);
    }

    Crew crew_;
    std::vector<Registration> registrations_;
    std::vector<std::unique_ptr<Transfer>> transfers_;
    SetUp set_up_;
    // By their slots and rows.
    std::map<std::pair<size_t, size_t>, Function> functions_;
    std::vector<Argument> arguments_;
    Side inputs_, outputs_;
    bool selects_ = false, is_pageable_ = false;
};

}  // namespace lanecast::detail
