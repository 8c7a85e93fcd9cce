#!/usr/bin/env bash
# Every GPU check and benchmark: benchmarks/gpu.sh [--peer PATH]
set -euo pipefail
cd "$(dirname "$0")/.."

python -c 'import sys, torch; sys.exit(0 if torch.cuda.is_available() else "torch finds no CUDA device.")'
python -m pytest -q tests/test_gpu.py
python benchmarks/speed.py "$@"
python benchmarks/command_line.py
timeout 300 python benchmarks/speed.py "$@" --compile generate:1 train:64
