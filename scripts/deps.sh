#!/bin/sh
# usage: deps.sh FOLDER NEED...
# Fetches whichever of xxhash, check, jansson, cuda (the headers) and nvrtc the machine lacks into FOLDER/include and
# FOLDER/lib, without root. It fetches nothing if all are there. CC and FLAGS say how the build looks for them.
set -eu
mkdir -p "$1"
deps=$(cd "$1" && pwd)
shift
work=$deps/download.$$
trap 'rm -rf "$work"' EXIT

builds() { # SOURCE LINKER-FLAGS...
    source=$1
    shift
    # shellcheck disable=SC2086 # CC and FLAGS are lists of words
    printf '%b\nint main(void) { return 0; }\n' "$source" |
        ${CC:-cc} ${FLAGS:-} -I"$deps/include" -L"$deps/lib" -x c - -o /dev/null "$@" 2>/dev/null
}

has_xxhash() { builds '#include <xxhash.h>\n#if XXH_VERSION_NUMBER < 800\n#error\n#endif'; }
has_cuda() { builds '#include <cuda.h>\n#include <cudaTypedefs.h>\n#include <nvrtc.h>\n#if CUDA_VERSION < 12000\n#error\n#endif'; }
has_jansson() { builds '#include <jansson.h>' -ljansson; }
has_check() { builds '#include <check.h>' -lcheck_pic -lsubunit || builds '#include <check.h>' -lcheck; }

# In the places where kiln looks for it.
has_nvrtc() {
    [ -z "${KILN_NVRTC:-}" ] || return 0
    [ -e "$(PATH=$PATH:/sbin:/usr/sbin ldconfig -p 2>/dev/null | sed -n '/libnvrtc\.so\.1[23] /{s/.*=> //p;q}')" ] && return 0
    IFS=:
    # shellcheck disable=SC2086 # split at the colons
    set -- "$deps/lib" ${LD_LIBRARY_PATH:-} "${CUDA_HOME:-/usr/local/cuda}/lib64" "${CONDA_PREFIX:-/usr/local/cuda}/lib"
    unset IFS
    for folder in "$@"; do
        [ -e "$folder/libnvrtc.so.12" ] || [ -e "$folder/libnvrtc.so.13" ] && return 0
    done
    return 1
}

keep() { # include|lib NAME-PATTERN...
    kind=$1
    shift
    for pattern in "$@"; do
        find "$work/files" -name "$pattern" ! -type d -exec cp -fP {} "$deps/$kind/" \;
    done
}

# With package lists of its own, which need no root and are never out of date.
from_debian() {
    command -v apt-get >/dev/null || return 1
    lists=$work/lists
    if [ ! -d "$lists" ]; then
        mkdir -p "$lists/partial"
        apt-get -qq -o "Dir::State::Lists=$lists" -o "Dir::Cache=$work" update || return 1
    fi
    (cd "$work/files" && apt-get -qq -o "Dir::State::Lists=$lists" -o "Dir::Cache=$work" download "$@") || return 1
    for package in "$work"/files/*.deb; do dpkg-deb -x "$package" "$work/files" || return 1; done
}

from_conda() {
    for conda in micromamba mamba conda; do
        command -v $conda >/dev/null || continue
        CONDA_PKGS_DIRS=$work/packages $conda create -q -y -p "$work/files/conda" --override-channels -c conda-forge "$@" && return 0
    done
    return 1
}

from_wheels() {
    python3 -m pip install -q --no-deps --no-cache-dir --only-binary :all: --target "$work/files" "$@"
}

# NVRTC 12 runs on every driver that kiln supports.
get() { # NEED SOURCE
    case $1-$2 in
    xxhash-debian) from_debian libxxhash-dev && keep include xxhash.h ;;
    xxhash-conda) from_conda xxhash && keep include xxhash.h ;;
    check-debian) from_debian check libsubunit-dev && keep include 'check*.h' && keep lib libcheck_pic.a libsubunit.a ;;
    check-conda) from_conda check && keep include 'check*.h' && keep lib 'libcheck.so*' ;;
    jansson-debian) from_debian libjansson-dev && keep include 'jansson*.h' && keep lib libjansson.a ;;
    cuda-conda) from_conda cuda-version=12.9 cuda-cudart-dev cuda-nvrtc-dev && keep include cuda.h cudaTypedefs.h nvrtc.h ;;
    cuda-wheels) from_wheels nvidia-cuda-runtime-cu12 nvidia-cuda-nvrtc-cu12 && keep include cuda.h cudaTypedefs.h nvrtc.h ;;
    nvrtc-conda) from_conda cuda-version=12.9 cuda-nvrtc && keep_nvrtc ;;
    nvrtc-wheels) from_wheels nvidia-cuda-nvrtc-cu12 && keep_nvrtc ;;
    *) return 1 ;;
    esac
}

keep_nvrtc() {
    for name in libnvrtc.so.12 'libnvrtc-builtins.so.12.[0-9]'; do
        file=$(find "$work/files" -name "$name" | head -n 1)
        [ -n "$file" ] && cp -L "$file" "$work/whole" && mv "$work/whole" "$deps/lib/${file##*/}" || return 1
    done
}

remedy() {
    case $1 in
    xxhash) echo 'sudo apt-get install libxxhash-dev    (Fedora: sudo dnf install xxhash-devel)' ;;
    check) echo 'sudo apt-get install check    (Fedora: sudo dnf install check-devel)' ;;
    *) echo 'sudo apt-get install python3-pip    (or install the CUDA toolkit, 12 or 13, and set CUDA_HOME)' ;;
    esac
}

for need in "$@"; do
    "has_$need" && continue
    echo "Fetching $need into $deps"
    for source in debian wheels conda; do
        rm -rf "$work/files"
        mkdir -p "$work/files" "$deps/include" "$deps/lib"
        get "$need" $source >>"$deps/log" 2>&1 && "has_$need" && continue 2
    done
    [ "$need" != jansson ] || { echo 'Cannot get Jansson, so the sample llama is left out.' && continue; }
    printf 'Cannot get %s; %s says why. Type this, and try again:\n    %s\n' "$need" "$deps/log" "$(remedy "$need")" >&2
    exit 1
done
