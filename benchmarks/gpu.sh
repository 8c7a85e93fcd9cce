#!/usr/bin/env bash
# Check and time every family on a CUDA device, most important first: benchmarks/gpu.sh [--peer PATH]
# It stops after BUDGET seconds. timm/resnet18.a1_in1k must be in the hub's cache, or within reach.
set -uo pipefail
cd "$(dirname "$0")/.."

BUDGET=${BUDGET:-580}
WORKERS=(-n auto --maxprocesses 5 --dist load --tb short)  # the CPU's side and compiling take the time
python -c 'import sys, torch; sys.exit(0 if torch.cuda.is_available() else "torch finds no CUDA device.")' || exit
summary="" failed=0

# stage NAME COMMAND...: a failure does not keep the later stages from running.
stage() {
    local left=$((BUDGET - SECONDS)) status=124
    if ((left > 0)); then
        timeout --kill-after=10 "$left" "${@:2}"
        status=$?
    fi
    case $status in
        0) summary+="$1: passed\n" ;;
        124) summary+="$1: out of time\n" ;;
        *) summary+="$1: FAILED\n" failed=1 ;;
    esac
}

stage "Gradients and pictures against the CPU's" python -m pytest -q "${WORKERS[@]}" tests/test_gpu.py -k "not compiled"
stage "Steps and pictures of each family" python benchmarks/wide.py '^step' '^generate (patch|fast|lama|diffusion)$' '^inpaint$'
stage "LAMA in large batches" python benchmarks/speed.py "$@"
stage "Compiled steps and pictures" python -m pytest -v "${WORKERS[@]}" tests/test_gpu.py -k compiled
stage "LAMA, compiled" python benchmarks/speed.py "$@" --compile generate:1 train:64
printf "\n%b" "$summary"
exit $failed
