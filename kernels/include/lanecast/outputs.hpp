// These transfers bring back the three kinds of output.

#pragma once

#include "transfer.hpp"

namespace lanecast::detail {

class OutputTransfer : public Transfer {
public:
    using Transfer::Transfer;

    Argument prepare(const Chunk& chunk) override {
        return {route_ == Route::zero_copy ? mapped(piece(chunk).first)
                                           : buffer(chunk.slot).data()};
    }

    void fetch(const Chunk& chunk) override {
        if (route_ == Route::zero_copy) return;
        const Piece part = piece(chunk);
        char* to = route_ == Route::staged ? staged(chunk) : in_store(part.first);
        copy(to, buffer(chunk.slot).data(), bytes(part.count), chunk.stream);
    }

    void collect(const Chunk& chunk) override {
        if (route_ != Route::staged) return;
        const size_t at = bytes(piece(chunk).first), size = bytes(piece(chunk).count);
        on_host(size, [&] { array_.store->write(staged(chunk), at, size, crew_); });
    }
};

// The host first fetches a chunk's count, and only then that many elements.
class SelectedTransfer : public Transfer {
public:
    using Transfer::Transfer;

    bool needs_host() const override { return true; }

    void add_slot(size_t rows, cudaStream_t stream) override {
        Transfer::add_slot(rows, stream);
        counters_.push_back(
            {device_memory(sizeof(Count)), pinned_memory(sizeof(Count)), new_stream()});
    }

    void begin() override {
        Transfer::begin();
        total_ = 0;
    }

    Argument prepare(const Chunk& chunk) override {
        void* count = counters_[chunk.slot].on_device.get();
        fill(count, 0, sizeof(Count), chunk.stream);
        return {buffer(chunk.slot).data(), static_cast<Count*>(count)};
    }

    void fetch(const Chunk& chunk) override {
        const Counter& counter = counters_[chunk.slot];
        copy(counter.on_host.get(), counter.on_device.get(), sizeof(Count), chunk.stream);
    }

    void collect(const Chunk& chunk) override {
        const Counter& counter = counters_[chunk.slot];
        const Count count = *static_cast<const Count*>(counter.on_host.get());
        require_room_for(count, chunk);
        const size_t size = bytes(count);
        char* to = route_ == Route::staged ? staged(chunk) : in_store(total_);
        copy(to, buffer(chunk.slot).data(), size, counter.stream.get());
        LANECAST_CALL(cudaStreamSynchronize, counter.stream.get());
        if (route_ == Route::staged) {
            on_host(size, [&] { array_.store->write(to, bytes(total_), size, crew_); });
        }
        total_ += count;
    }

    void end(bool is_complete) override {
        if (array_.selected_count != nullptr) *array_.selected_count = total_;
        Transfer::end(is_complete);
    }

private:
    using Count = unsigned long long;

    struct Counter {
        DeviceMemory on_device;
        PinnedMemory on_host;
        // No later chunk's work holds this one up.
        Stream stream;
    };

    void require_room_for(Count count, const Chunk& chunk) const {
        if (count > piece(chunk).count) {
            throw Error("the job's function selected " + std::to_string(count) + " elements for " +
                        array_.name + ", and its chunk has room for " +
                        std::to_string(piece(chunk).count));
        }
        if (array_.count() && total_ + count > *array_.count()) {
            throw Error(array_.name + " has room for " + std::to_string(*array_.count()) +
                        " elements, and more were selected by row " +
                        std::to_string(chunk.first + chunk.rows));
        }
    }

    std::vector<Counter> counters_;
    size_t total_ = 0;
};

// Chunks are combined in order, so a run's result does not depend on its timing. The store gets
// only a whole result.
class ReducedTransfer : public Transfer {
public:
    ReducedTransfer(Array array, Crew& crew)
        : Transfer(std::move(array), Route::staged, crew),
          is_on_device_(array_.store->place() == Place::device),
          total_(array_.identity.size()) {}

    void add_slot(size_t rows, cudaStream_t stream) override {
        Transfer::add_slot(rows, stream);
        copy(identities_.emplace_back(device_memory(size())).get(), array_.identity.data(), size(),
             stream);
    }

    void begin() override {
        std::copy(array_.identity.begin(), array_.identity.end(), total_.data());
    }

    Argument prepare(const Chunk& chunk) override {
        copy(buffer(chunk.slot).data(), identities_[chunk.slot].get(), size(), chunk.stream);
        return Transfer::prepare(chunk);
    }

    void fetch(const Chunk& chunk) override {
        copy(staged(chunk), buffer(chunk.slot).data(), size(), chunk.stream);
    }

    void collect(const Chunk& chunk) override {
        on_host(size(), [&] { array_.combine(total_.data(), staged(chunk)); });
    }

    void end(bool is_complete) override {
        if (!is_complete) return;
        if (!is_on_device_) return array_.store->write(total_.data(), 0, size(), crew_);
        const Stream stream = new_stream();
        copy(in_store(0), total_.data(), size(), stream.get());
        LANECAST_CALL(cudaStreamSynchronize, stream.get());
    }

private:
    size_t size() const { return array_.identity.size(); }

    bool is_on_device_;
    HostBytes total_;
    std::vector<DeviceMemory> identities_;
};

}  // namespace lanecast::detail
