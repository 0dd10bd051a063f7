#!/usr/bin/env bash
# Builds the package with and without a CUDA toolkit, and tests each in a new environment.
# Takes a Python that has PyTorch, and the folder of a toolkit. It needs no GPU.
set -euo pipefail
cd "$(dirname "$0")"
package=$PWD
with_torch=$1
toolkit=$2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# Unoptimised, it shares most of its build with the tests.
export MATURIN_PEP517_ARGS=--profile=dev
cd "$scratch"

python3 -m venv bare
bare/bin/pip install -q pytest==9.2.0 "$package"
bare/bin/pytest -q -p no:cacheprovider "$package/tests" &
without_toolkit=$!

CUDA_LIBRARY_PATH=$toolkit bare/bin/pip wheel -q "$package"
"$with_torch" -m venv --system-site-packages full
full/bin/pip install -q pytest==9.2.0 mypy==1.18.2 lanecast-*-abi3-*.whl
test -x full/lib/python3.*/site-packages/lanecast/lanecast-cuda
full/bin/python -c "import lanecast.torch"
wait "$without_toolkit"
full/bin/pytest -q -p no:cacheprovider "$package/tests" &
full/bin/python -m mypy.stubtest lanecast._native
cd "$package"
"$scratch/full/bin/mypy" --cache-dir "$scratch/mypy"
wait $!
