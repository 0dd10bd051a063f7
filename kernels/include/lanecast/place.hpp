// Tells what kind of memory an array lies in.

#pragma once

#include <cstdint>
#include <fstream>
#include <sstream>
#include <string>

#include "error.hpp"

namespace lanecast::detail {

// `mixed` memory is managed, or pinned in part. Only the host can copy all of it.
enum class Place { pinned, ordinary, mixed, device, file, stream };

inline cudaMemoryType memory_type(const void* address) {
    cudaPointerAttributes attributes{};
    LANECAST_CALL(cudaPointerGetAttributes, &attributes, address);
    return attributes.type;
}

// A program may have registered any parts of an array, and the runtime tells of one byte at a time.
// So this asks about both ends, and about places between them.
inline Place place_of(const char* start, size_t bytes) {
    constexpr size_t stretches = 64;
    if (bytes == 0) return Place::pinned;
    const cudaMemoryType type = memory_type(start);
    if (type == cudaMemoryTypeDevice) return Place::device;
    if (type == cudaMemoryTypeManaged) return Place::mixed;
    for (size_t index = 1; index <= stretches; ++index) {
        if (memory_type(start + (bytes - 1) * index / stretches) != type) return Place::mixed;
    }
    return type == cudaMemoryTypeHost ? Place::pinned : Place::ordinary;
}

// Registering a mapped file would read all of it in, and writes by the GPU might never reach it.
// Only Linux says what is mapped.
inline bool is_mapped_file(const char* start, size_t bytes) {
    const auto first = reinterpret_cast<std::uintptr_t>(start);
    std::ifstream mappings("/proc/self/maps");
    for (std::string line; std::getline(mappings, line);) {
        std::uintptr_t from = 0, to = 0;
        char dash = 0;
        std::string rights, offset, device, inode;
        std::istringstream fields(line);
        fields.imbue(std::locale::classic());
        fields >> std::hex >> from >> dash >> to >> rights >> offset >> device >> inode;
        if (inode != "0" && from < first + bytes && first < to) return true;
    }
    return false;
}

}  // namespace lanecast::detail
