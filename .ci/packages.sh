#!/usr/bin/env bash
# Checks that the crates hold all that they need to compile, and no measurements or traces.
set -euo pipefail
cd "$(dirname "$0")/.."
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cargo package --quiet --locked --workspace --exclude lanecast-python --no-verify
patches=()
for package in "$CARGO_TARGET_DIR"/package/*.crate; do
    tar -xzf "$package" -C "$scratch"
    folder=$(basename "$package" .crate)
    [[ ${folder%-*} == lanecast ]] || patches+=(--config "patch.crates-io.${folder%-*}.path='$scratch/$folder'")
done
if find "$scratch" -name '*.json*' -not -name '.cargo*' -o -name '*.sqlite*' | grep .; then
    echo "These measurements or traces must not be packaged." >&2
    exit 1
fi
cd "$scratch"/lanecast-[0-9]*
cargo check "${patches[@]}"
