// Holds one array's part of a chunk on the GPU.

#pragma once

#include "array.hpp"
#include "resources.hpp"

namespace lanecast::detail {

// Its margins show and contain what strays a little beyond it. The chunk's own first element is
// aligned as cudaMalloc would, whatever the halo.
class Buffer {
public:
    Buffer() = default;

    Buffer(const Array& array, size_t rows)
        : lead_(margin + divided_up(array.halo() * array.element_bytes, alignment) * alignment),
          bytes_(lead_ + (array.elements_in(rows) + array.halo()) * array.element_bytes + margin),
          memory_(device_memory(bytes_)) {}

    explicit operator bool() const { return memory_ != nullptr; }
    char* data() const { return start() + lead_; }

    void paint_all(Paint paint, cudaStream_t stream) const { fill(start(), paint, bytes_, stream); }

    void paint_margins(Paint paint, cudaStream_t stream) const {
        fill(start(), paint, margin, stream);
        fill(start() + bytes_ - margin, paint, margin, stream);
    }

    // Whether the paint is untouched just before the data, and just after its first `bytes`.
    bool has_paint_around(size_t bytes, Paint paint, cudaStream_t stream) const {
        std::vector<unsigned char> seen(2 * margin);
        const DrainGuard guard{stream};
        copy(seen.data(), data() - margin, margin, stream);
        copy(seen.data() + margin, data() + bytes, margin, stream);
        LANECAST_CALL(cudaStreamSynchronize, stream);
        return std::all_of(seen.begin(), seen.end(),
                           [=](unsigned char byte) { return byte == paint; });
    }

private:
    static constexpr size_t alignment = 256, margin = 16 * alignment;

    char* start() const { return static_cast<char*>(memory_.get()); }

    size_t lead_ = 0, bytes_ = 0;
    DeviceMemory memory_;
};

}  // namespace lanecast::detail
