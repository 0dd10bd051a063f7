#!/usr/bin/env bash
# Tests lanecast.hpp on the CPU, and compiles what uses it. It needs the built command and CMake, and no GPU.
# Takes the folder of a CUDA toolkit, and that of cuBLAS's headers if they are elsewhere.
set -euo pipefail
cd "$(dirname "$0")"
toolkit=$1
cublas=${2:-$1}
lanecast=$(realpath "${LANECAST:-../target/debug/lanecast}")
built=$(mktemp -d)
trap 'rm -rf "$built"' EXIT

awk -v folder="$built" '/^```/ { file = /cpp/ ? folder "/manual-" ++count ".inc" : ""; next }
    file { print >file }' ../docs/cpp.md

headers=targets/x86_64-linux/include
g++ -std=c++17 -Wall -Wextra -Wpedantic -Wshadow -Werror -fsanitize=address,undefined \
    -fno-sanitize-recover=all -I include -I "$built" -isystem "$toolkit/$headers" \
    tests/header.cpp -o "$built/test"
(cd "$built" && ./test "$lanecast" "$built/job.toml")

# The example takes the header as one file, as the command prints it.
"$lanecast" header >"$built/lanecast.hpp"
"$toolkit/bin/nvcc" -ccbin g++ -std=c++17 -arch=sm_75 -Werror all-warnings -I "$built" \
    -isystem "$cublas/$headers" -c examples/chunked.cu -o "$built/chunked.o"

configure() { cmake --log-level=WARNING -D CUDAToolkit_ROOT="$toolkit" "$@" >/dev/null; }
configure -S .. -B "$built/package"
cmake --install "$built/package" --prefix "$built/installed" >/dev/null
for from in CMAKE_PREFIX_PATH="$built/installed" SOURCE="$PWD/.."; do
    configure -S tests/consumer -B "$built/${from%%=*}" -D "$from"
    cmake --build "$built/${from%%=*}" >/dev/null
done
