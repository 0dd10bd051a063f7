#!/usr/bin/env bash
# Tests include/lanecast.hpp on the CPU, and compiles its example. It needs the built command, and no GPU.
# Takes the folder of a CUDA toolkit, and that of cuBLAS's headers if they are elsewhere.
set -euo pipefail
cd "$(dirname "$0")"
toolkit=$1
cublas=${2:-$1}
built=$(mktemp -d)
trap 'rm -rf "$built"' EXIT

headers=targets/x86_64-linux/include
g++ -std=c++17 -Wall -Wextra -Wpedantic -Wshadow -Werror -fsanitize=address,undefined \
    -fno-sanitize-recover=all -I include -isystem "$toolkit/$headers" tests/header.cpp -o "$built/test"
"$built/test" "$built/job.toml"
"${LANECAST:-../target/debug/lanecast}" tune --profile h100 --pipeline "$built/job.toml" >/dev/null

"$toolkit/bin/nvcc" -ccbin g++ -std=c++17 -arch=sm_75 -Werror all-warnings -I include \
    -isystem "$cublas/$headers" -c examples/chunked.cu -o "$built/chunked.o"
