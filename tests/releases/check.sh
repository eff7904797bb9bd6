#!/bin/sh
# usage: check.sh BUILD DEPS
# Holds the library in BUILD to what each earlier release promised: its programs run, its structs keep their layout,
# and the bundles and tuning files that it wrote still serve. Each release is taken from git into DEPS, and built once.
# shellcheck disable=SC2317 # `check` calls the functions
. tests/support.sh
unset MAKEFLAGS MAKELEVEL CFLAGS LDFLAGS KILN_BUNDLE KILN_CACHE_MAX_MB
BUILD=$(cd "$1" && pwd)
DEPS=$(cd "$2" && pwd)
here=$PWD
export KILN_CACHE_DIR="$BUILD/tests/cache" KILN_TUNING_FILE="$work/tuning.txt"
programs='calls hadamard matrix_add compare small_gemv conjugate_gradient custom_kernel'

builds() { # VERSION COMMIT
    source=$DEPS/kiln-$1
    if [ ! -d "$source" ]; then
        git cat-file -e "$2" || skip "it needs the git history"
        git archive --prefix="kiln-$1/" "$2" Makefile include kernels_src samples scripts src | tar -x -C "$work"
        mv "$work/kiln-$1" "$source"
    fi
    old=$BUILD/releases/$1
    make -s -j"$(nproc)" -C "$source" BUILD="$old" DEPS="$DEPS" MPICC=none all
    # shellcheck disable=SC2016 # $ORIGIN is for the loader
    cc -std=c11 -Wall -Werror -I"$source/include" tests/releases/calls.c -L"$old" -lkiln -Wl,-rpath,'$ORIGIN/..' \
        -o "$old/samples/calls"
}

use() { # VERSION
    old=$BUILD/releases/$1
    [ -x "$old/samples/calls" ] || skip "that release was not built"
    cd "$work"
}

# The programs find libkiln in the folder above their own, so copies of them get the current one.
run_on_current() { # SETTING...
    mkdir -p "$BUILD/released_programs"
    for program in $programs; do
        cp "$old/samples/$program" "$BUILD/released_programs"
        ldd "$BUILD/released_programs/$program" | grep -F "$BUILD/released_programs/../libkiln.so"
        env "$@" "$BUILD/released_programs/$program"
    done
}

its_programs_run() { # VERSION
    use "$1"
    run_on_current
}

# Reads abidiff's leaf changes, and prints any line but those of a struct that keeps its size, has a shorter `reserved`,
# and has new members only where that began or later.
beyond_reserved_space() {
    awk 'function finish() { if (first != "" && (began == "" || first < began)) print "a new member is not in reserved space"
            first = began = "" }
        /^$|^(Leaf changes|Changed leaf types) summary|summary: 0 Removed, 0 Changed/ { next }
        /^.struct kiln_[a-z_]* at .* changed:$/ { finish(); next }
        /^  (type size hasn.t changed|[0-9]+ data member insertions?:|there are data member changes:)$/ { next }
        /^    .*, at offset [0-9]+ / { sub(/.*, at offset /, ""); if (first == "" || $1 + 0 < first) first = $1 + 0; next }
        /^    type .* of .kiln_[a-z_]*::reserved. changed:$/ { in_reserved = 1; next }
        in_reserved && /^      (type name|array type)/ { next }
        in_reserved && /^    and offset changed from/ { began = $5 + 0; in_reserved = 0; next }
        { print } END { finish() }'
}

its_functions_are_unchanged_and_its_structs_grow_only_into_reserved_space() { # VERSION
    needs abidiff
    make -s -j"$(nproc)" BUILD="$BUILD/releases/current" DEPS="$DEPS" CFLAGS=-g "$BUILD/releases/current/libkiln.so"
    use "$1"
    abidiff --leaf-changes-only --no-added-syms --drop-private-types --headers-dir1 "$DEPS/kiln-$1/include" \
        --headers-dir2 "$here/include" "$old/libkiln.so" "$BUILD/releases/current/libkiln.so" >changes || [ $? = 4 ]
    beyond_reserved_space <changes >forbidden
    lacks . forbidden
}

its_symbol_version_gains_no_function() { # VERSION
    use "$1"
    for library in "$old" "$BUILD"; do nm -D --defined-only "$library/libkiln.so" | grep -o " kiln_.*@KILN_$1\$"; done |
        sort | uniq -u >unmatched
    lacks . unmatched
}

its_bundle_and_tuning_file_serve_without_a_compiler() { # VERSION
    use "$1"
    rm -rf "$KILN_TUNING_FILE" recorded
    "$old/kiln" tune map --max-mb 0
    for program in $programs; do KILN_RECORD_DIR=recorded "$old/samples/$program"; done
    arch=$("$old/kiln" info | sed -n 's/^device .*, sm_\([0-9]*\),.*/\1/p')
    [ "${KILN_DEVICE:-}" != sim ] || arch=sim
    "$old/kiln" bundle --output app.kiln --arch "$arch" --cache recorded
    "$BUILD/kiln" bundle --update app.kiln
    "$BUILD/kiln" info >report
    lacks '^warning|nothing tuned yet' report
    run_on_current KILN_BUNDLE=app.kiln KILN_NVRTC=none KILN_CACHE_DIR=/proc/nowhere
}

release() { # VERSION COMMIT
    check builds "$1" "$2"
    check its_programs_run "$1"
    check its_functions_are_unchanged_and_its_structs_grow_only_into_reserved_space "$1"
    check its_symbol_version_gains_no_function "$1"
    check its_bundle_and_tuning_file_serve_without_a_compiler "$1"
}

release 0.1 bbdef59
echo "$passed passed, $failed failed, $skipped skipped"
[ $failed = 0 ]
