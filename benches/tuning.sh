#!/usr/bin/env bash
# Times the README's `tune`, sweeps that tune its pipeline at 1000 points, and `offload` on 1000 layers.
# Usage: tuning.sh LANECAST
set -euo pipefail
lanecast=$1
job=(--profile h100 --input 256MiB --output 256MiB --kernel-time 5ms)

best_of() {
    local runs=$1 name=$2 TIMEFORMAT=%R
    shift 2
    for ((run = 0; run < runs; run++)); do
        { time "$lanecast" "$@" >/dev/null; } 2>&1
    done | sort -n | sed -n "1s/.*/$name: & s/p"
}

best_of 20 "tune" tune "${job[@]}"
best_of 3 "whatif, near the H100" whatif "${job[@]}" \
    --vary "link.h2d_efficiency=$(seq -s, 0.5 0.05 0.95)" \
    --vary "link.d2h_efficiency=$(seq -s, 0.5 0.05 0.95)" \
    --vary "host.kernel=$(seq -s, -f %gus 10)"
best_of 3 "whatif, far and wide" whatif "${job[@]}" \
    --vary kernel.speed=0.25,0.35,0.5,0.7,1,1.4,2,3,4,8 \
    --vary host.speed=0.5,0.6,0.7,0.8,0.9,1,1.2,1.5,2,3 \
    --vary link.lanes=1,2,4,8,16 --vary link.generation=4,5

layers=$(mktemp --suffix .toml)
trap 'rm "$layers"' EXIT
awk 'BEGIN {
    print "version = 1\nlayers = ["
    for (n = 0; n < 1000; n++)
        printf "{ weights = \"%d MiB\", time = \"%d us\" },\n", 10 + n * 37 % 191, 200 + n * 611 % 1801
    print "]"
}' >"$layers"
best_of 3 "offload" offload "$layers" --profile h200 --device-memory 40GiB
