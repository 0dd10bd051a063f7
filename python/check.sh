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
export CARGO_TARGET_DIR=$package/../target MATURIN_PEP517_ARGS=--profile=dev
cd "$scratch"

# pip makes a partial clone, which can loop for ever if the checkout is shallow.
git init -q source
git -C "$package/.." archive HEAD | tar -x -C source
git -C source add --all --force
git -C source -c user.name=lanecast -c user.email= -c commit.gpgsign=false commit -q -m "The sources"

python3 -m venv bare
bare/bin/pip install -q pytest==9.2.0 "git+file://$scratch/source#subdirectory=python"
bare/bin/pytest -q -p no:cacheprovider "$package/tests"

CUDA_LIBRARY_PATH=$toolkit bare/bin/pip wheel -q "$package"
"$with_torch" -m venv --system-site-packages full
full/bin/pip install -q pytest==9.2.0 mypy==1.18.2 lanecast-*-abi3-*.whl
test -x full/lib/python3.*/site-packages/lanecast/lanecast-cuda
full/bin/python -c "import lanecast.torch"
full/bin/pytest -q -p no:cacheprovider "$package/tests"
full/bin/python -m mypy.stubtest lanecast._native
cd "$package"
"$scratch/full/bin/mypy" --cache-dir "$scratch/mypy"
