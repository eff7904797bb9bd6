#!/bin/sh
# kiln beside NumPy, PyTorch, CuPy, the CUDA runtime and cuBLAS.
# shellcheck disable=SC2317 # `check` calls the functions
. tests/support.sh
python=${PYTHON:-python3}

agrees_with_numpy() {
    "$python" -c 'import numpy; assert int(numpy.__version__.split(".")[0]) >= 2' || skip "it needs NumPy 2"
    if [ "${KILN_DEVICE:-}" = sim ]; then cases=120; else cases=2000; fi
    "$python" tests/differential.py "$BUILD" $cases
}

shares_tensors_with_pytorch_and_cupy() {
    needs_gpu
    "$python" -c 'import importlib.util as u; assert u.find_spec("torch") and u.find_spec("cupy")' || skip "it needs PyTorch and CuPy"
    "$python" tests/frameworks.py "$BUILD"
}

takes_turns_with_the_runtime_and_cublas() {
    needs_gpu
    needs nvcc
    nvcc -std=c++17 -arch=native -Iinclude tests/runtime_api.cu "$BUILD/libkiln.a" -lcublas -lcuda -o "$work/program"
    "$work/program"
}

check agrees_with_numpy
check shares_tensors_with_pytorch_and_cupy
check takes_turns_with_the_runtime_and_cublas
finish
