#!/usr/bin/env bash
# Rebuilds ptx/ from cuda/ with the nvcc in $NVCC (or on the PATH).
# With --check, changes nothing and fails if ptx/ is out of date. The output
# depends on the compiler's version: the committed files come from CUDA 12.9.
set -euo pipefail
cd "$(dirname "$0")"

nvcc=${NVCC:-nvcc}
# The first version of PTX that has sm_52. A driver refuses any version newer than itself.
version=4.1
built=$(mktemp --suffix .ptx)
trap 'rm -f "$built"' EXIT

for source in cuda/*.cu; do
    ptx="ptx/$(basename "$source" .cu).ptx"
    # Comments go, as they name the compiler's exact build.
    "$nvcc" -ccbin g++ -ptx -arch=compute_52 -Wno-deprecated-gpu-targets \
        -Werror all-warnings "$source" -o /dev/stdout |
        sed -e '/^\/\//d' -e "s/^\.version .*/.version $version/" >"$built"
    # The assembler refuses any instruction that this version lacks.
    "$nvcc" -ccbin g++ -cubin -arch=sm_52 -Wno-deprecated-gpu-targets "$built" -o /dev/null
    if [[ "${1:-}" != --check ]]; then
        cp "$built" "$ptx"
    elif ! cmp -s "$built" "$ptx"; then
        echo "kernels/$ptx does not match $source; run kernels/build-ptx.sh" >&2
        exit 1
    fi
done
