#!/usr/bin/env bash
# Runs the same workload in lanecast and in SimGrid. Needs g++ and Debian's libsimgrid-dev.
set -euo pipefail
cd "$(dirname "$0")/.."

mkdir -p target
g++ -O3 -std=c++17 -Wall -Wextra -Werror benches/simgrid.cpp -lsimgrid -o target/simgrid
# They take turns and each keeps its best, so that a busy moment favours neither.
ours=0
theirs=0
for _ in 1 2 3; do
    # The first rate in the table is that of the fastest run.
    rate=$(cargo bench -q -p lanecast-model --bench speed -- pipeline | awk '$2 == "Mitem/s" { printf "%d", $1 * 1e6 }')
    ours=$((rate > ours ? rate : ours))
    rate=$(target/simgrid --log=root.thres:error)
    theirs=$((rate > theirs ? rate : theirs))
done
awk -v ours="$ours" -v theirs="$theirs" 'BEGIN {
    printf "operations a second: lanecast %d, SimGrid %d, ratio %.1f\n", ours, theirs, ours / theirs
}'
