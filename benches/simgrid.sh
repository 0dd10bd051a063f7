#!/usr/bin/env bash
# Runs the same workload in lanecast and in SimGrid. Needs g++ and Debian's libsimgrid-dev.
set -euo pipefail
cd "$(dirname "$0")/.."

mkdir -p target
g++ -O3 -std=c++17 -Wall -Wextra -Werror benches/simgrid.cpp -lsimgrid -o target/simgrid
ours=$(cargo bench -q -p lanecast-model --bench speed -- pipeline | awk '{ print $9 }')
theirs=$(target/simgrid --log=root.thres:error)
awk -v ours="$ours" -v theirs="$theirs" 'BEGIN {
    printf "operations a second: lanecast %d, SimGrid %d, ratio %.1f\n", ours, theirs, ours / theirs
}'
