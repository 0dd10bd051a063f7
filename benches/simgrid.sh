#!/usr/bin/env bash
# Runs the same workload in lanecast and in SimGrid. Needs g++ and Debian's libsimgrid-dev.
set -euo pipefail
cd "$(dirname "$0")/.."

mkdir -p target
g++ -O3 -std=c++17 -Wall -Wextra -Werror benches/simgrid.cpp -lsimgrid -o target/simgrid

# The first rate in the table is that of the fastest run.
rate_of() {
    cargo bench -q -p lanecast-model --bench speed -- --exact "speed::$1" |
        awk '$2 ~ /^[MG]item/ { printf "%.0f", $1 * ($2 ~ /^G/ ? 1e9 : 1e6) }'
}
larger() { echo $(($1 > $2 ? $1 : $2)); }

# They take turns and each keeps its best, so that a busy moment favours none.
exact=0
skipping=0
theirs=0
for _ in 1 2 3; do
    exact=$(larger "$exact" "$(rate_of pipeline)")
    skipping=$(larger "$skipping" "$(rate_of skipped_pipeline)")
    theirs=$(larger "$theirs" "$(target/simgrid --log=root.thres:error)")
done
awk -v exact="$exact" -v skipping="$skipping" -v theirs="$theirs" 'BEGIN {
    printf "operations a second: SimGrid %.0f\n", theirs
    printf "lanecast %.0f, ratio %.1f\n", skipping, skipping / theirs
    printf "lanecast --exact %.0f, ratio %.1f\n", exact, exact / theirs
}'
