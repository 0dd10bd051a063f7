#!/usr/bin/env bash
# Makes docs/tune.png, the README's picture, from a real report. Needs chromium.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cargo run -q --release -- tune --profile h100 --input 256MiB --output 256MiB --kernel-time 5ms \
    --html "$scratch/tune.html" >/dev/null
# Chromium refuses to start its sandbox as root.
sandbox=()
[[ $EUID -ne 0 ]] || sandbox=(--no-sandbox)
chromium --headless "${sandbox[@]}" --disable-gpu --disable-background-networking --no-first-run \
    --hide-scrollbars --user-data-dir="$scratch/profile" --window-size=1100,720 \
    --screenshot=docs/tune.png "$scratch/tune.html"
