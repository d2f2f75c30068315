#!/bin/sh
# Remakes check.ptx with the nvcc on PATH. Its version and target are lowered so that old drivers and GPUs take it.
set -e
cd "$(dirname "$0")"
nvcc -ptx -arch=compute_75 check.cu -o check.ptx
sed -i -e '/^\/\//d' -e '/^$/d' -e 's/^\.version .*/\/\/ Made from check.cu by make-ptx.sh.\n.version 7.0/' \
  -e 's/^\.target .*/.target sm_70/' check.ptx
