// A transfer moves one array between its store and the slots' buffers on the GPU.

#pragma once

#include "buffer.hpp"
#include "function.hpp"
#include "plan.hpp"

namespace lanecast::detail {

enum class Route {
    // One call copies it, from whatever memory it is in.
    direct,
    // The host moves it through a pinned buffer of the slot's.
    staged,
    // The kernels reach it in pinned memory.
    zero_copy,
};

// A chunk passes through the steps in the order in which they stand here. Each kind of array needs
// only some of them.
class Transfer {
public:
    // What it has done since it was last asked.
    struct Tally {
        double host_nanos = 0;
        size_t bytes = 0;
    };

    Transfer(Array array, Route route, Crew& crew)
        : array_(std::move(array)), route_(route), crew_(crew) {}
    Transfer(const Transfer&) = delete;
    virtual ~Transfer() = default;

    const Array& array() const { return array_; }
    Tally take_tally() { return std::exchange(tally_, {}); }
    // Whether the host has a part in each chunk.
    virtual bool needs_host() const { return route_ == Route::staged; }

    // On the current device.
    virtual void add_slot(size_t rows, cudaStream_t) {
        Room& room = rooms_.emplace_back();
        if (needs_buffer()) room.buffer = Buffer(array_, rows);
        if (route_ == Route::staged) room.staged = pinned_memory(array_.bytes_in(rows));
    }

    virtual void begin() { array_.store->begin(); }
    // On the host. Gives the rows that there were.
    virtual size_t read(const Chunk& chunk) { return chunk.rows; }
    virtual void send(const Chunk&) {}
    // Issues what must come just before the kernels.
    virtual Argument prepare(const Chunk& chunk) { return {buffer(chunk.slot).data()}; }
    virtual void fetch(const Chunk&) {}
    // On the host, once what was fetched has arrived.
    virtual void collect(const Chunk&) {}
    virtual void end(bool is_complete) { array_.store->end(is_complete); }

    const Buffer& buffer(size_t slot) const { return rooms_[slot].buffer; }
    Piece piece(const Chunk& chunk) const { return array_.piece({chunk.first, chunk.rows}); }
    size_t bytes(size_t elements) const { return elements * array_.element_bytes; }

protected:
    virtual bool needs_buffer() const { return route_ != Route::zero_copy; }

    char* staged(const Chunk& chunk) const {
        return static_cast<char*>(rooms_[chunk.slot].staged.get());
    }
    char* in_store(size_t element) const { return array_.store->address() + bytes(element); }

    // The address at which kernels reach an element in pinned memory.
    char* mapped(size_t element) const {
        void* device = nullptr;
        if (array_.count() > 0u) LANECAST_CALL(cudaHostGetDevicePointer, &device, in_store(0), 0);
        return static_cast<char*>(device) + bytes(element);
    }

    template <class Work>
    void on_host(size_t size, Work work) {
        const auto start = Clock::now();
        work();
        tally_.host_nanos += nanos_since(start);
        tally_.bytes += size;
    }

    const Array array_;
    const Route route_;
    Crew& crew_;

private:
    struct Room {
        Buffer buffer;
        PinnedMemory staged;
    };

    std::vector<Room> rooms_;
    Tally tally_;
};

class InputTransfer : public Transfer {
public:
    InputTransfer(Array array, Route route, Crew& crew, bool is_overwritten)
        : Transfer(std::move(array), route, crew), is_overwritten_(is_overwritten) {}

    size_t read(const Chunk& chunk) override {
        if (route_ != Route::staged) return chunk.rows;
        const Piece part = piece(chunk);
        const size_t wanted = bytes(part.copied()), row_bytes = bytes(array_.group_elements);
        size_t got = 0;
        on_host(wanted, [&] {
            got = array_.store->read(staged(chunk), bytes(part.first - part.before), wanted, crew_);
        });
        if (got % row_bytes != 0) {
            throw Error(array_.name + " ended within row " +
                        std::to_string(chunk.first + got / row_bytes));
        }
        return got == wanted ? chunk.rows : got / row_bytes;
    }

    void send(const Chunk& chunk) override {
        const Piece part = piece(chunk);
        if (is_read_in_place(part)) return;
        char* data = buffer(chunk.slot).data();
        const size_t halo = array_.halo();
        fill(data - bytes(halo), 0, bytes(halo - part.before), chunk.stream);
        fill(data + bytes(part.count + part.after), 0, bytes(halo - part.after), chunk.stream);
        const char* from =
            route_ == Route::staged ? staged(chunk) : in_store(part.first - part.before);
        copy(data - bytes(part.before), from, bytes(part.copied()), chunk.stream);
    }

    Argument prepare(const Chunk& chunk) override {
        const Piece part = piece(chunk);
        return {is_read_in_place(part) ? mapped(part.first) : buffer(chunk.slot).data()};
    }

private:
    bool needs_buffer() const override { return !is_read_in_place({}); }

    // A chunk is copied even so if it needs zeros for its halo, or an output overwrites it.
    bool is_read_in_place(const Piece& part) const {
        const bool has_whole_halo = part.before == array_.halo() && part.after == array_.halo();
        return route_ == Route::zero_copy && has_whole_halo && !is_overwritten_;
    }

    bool is_overwritten_;
};

}  // namespace lanecast::detail
