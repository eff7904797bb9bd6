#!/bin/sh
# The library as other projects get it.
# shellcheck disable=SC2317 # `check` calls the functions
. tests/support.sh
unset MAKEFLAGS MAKELEVEL CFLAGS LDFLAGS PREFIX LIBDIR DESTDIR
here=$PWD

the_header_is_clean() { # COMPILER FLAG...
    needs "$1"
    "$@" -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror -fsyntax-only -Iinclude tests/consumer/main.c
}

# Leaves nothing but the installed files, in a folder with awkward characters.
installs_from() { # tarball|clone
    if [ "$1" = clone ]; then
        { [ -e .git ] && git rev-parse -q --verify HEAD; } || skip "it needs a git checkout"
        git clone -q "file://$here" "$work/source"
    else
        make -s BUILD="$work/dist" dist
        mkdir "$work/source"
        tar -xzf "$work"/dist/kiln-*.tar.gz -C "$work/source" --strip-components 1
    fi
    make -s -j2 -C "$work/source" BUILD=build DEPS="$DEPS" PREFIX="$work/$1's é" DESTDIR="$work/stage" install
    mv "$work/stage$work/$1's é" "$work"
    rm -rf "$work/source" "$work/stage"
    KILN_DEVICE=sim "$work/$1's é/bin/kiln" info | grep -F "$work/$1's é/lib/libkiln-sim.so"
}

use() { # tarball|clone
    prefix="$work/$1's é"
    [ -d "$prefix" ] || skip "it was not installed"
    cp -r tests/consumer "$work"
    cd "$work/consumer"
    [ "${KILN_DEVICE:-}" = sim ] || [ -n "${KILN_NVRTC:-}" ] || export LD_LIBRARY_PATH="$DEPS/lib:${LD_LIBRARY_PATH:-}"
}

c_links_by_pkg_config() { # tarball|clone
    needs pkg-config
    use "$1"
    export PKG_CONFIG_PATH="$prefix/lib/pkgconfig"
    eval "cc main.c -o shared $(pkg-config --cflags --libs kiln)" -Wl,-rpath,'"$prefix/lib"'
    eval "cc main.c -o static -Wl,-Bstatic $(pkg-config --cflags --libs kiln) -Wl,-Bdynamic $(pkg-config --static --libs-only-other kiln) -ldl"
    ./shared
    LD_LIBRARY_PATH="$prefix/lib:${LD_LIBRARY_PATH:-}" ./static
    readelf -d shared | grep 'NEEDED.*libkiln.so.0'
    readelf -d static >needed
    lacks libkiln needed
}

cxx_links_by_cmake_after_a_move() { # tarball|clone
    needs cmake
    use "$1"
    mv "$prefix" "$work/moved $1"
    cmake -B "$1" -DCMAKE_PREFIX_PATH="$work/moved $1"
    cmake --build "$1"
    "$1/with_kiln"
    LD_LIBRARY_PATH="$work/moved $1/lib:${LD_LIBRARY_PATH:-}" "$1/with_static"
    mv "$work/moved $1" "$prefix"
}

the_library_is_small_and_keeps_to_itself() {
    use tarball
    nm -D --defined-only "$prefix/lib/libkiln.so" | sed -n 's/^[0-9a-f]* [^A] //p' | sed 's/@@KILN_.*//' | sort >exported
    sed -n 's/^KILN_API [^(]*[ *]\(kiln_[a-z0-9_]*\)(.*/\1/p' "$prefix"/include/*.h | sort | diff - exported
    nm -g --defined-only "$prefix/lib/libkiln.a" | awk 'NF == 3 { print $3 }' >archived
    lacks -vi '^kiln_|nvtx' archived
    readelf -d "$prefix/lib/libkiln.so" >needed
    lacks 'NEEDED.*(cuda|nvrtc|stdc)' needed
    strip -o stripped "$prefix/lib/libkiln.so"
    [ "$(wc -c <stripped)" -lt 1000000 ]
}

the_manual_has_every_option() {
    for command in ptx tune bundle; do "$BUILD/kiln" $command --help; done | grep -Eo -- '--[a-z][a-z-]*' >"$work/options"
    sed 's/\\-/-/g' packaging/kiln.1 >"$work/manual"
    while read -r option; do grep -q -- "$option" "$work/manual"; done <"$work/options"
}

uninstall_leaves_no_file() {
    use tarball
    make -s -C "$here" PREFIX="$prefix" uninstall
    [ -z "$(find "$prefix" ! -type d)" ]
}

for compiler in gcc clang; do
    for standard in c99 c11; do check the_header_is_clean $compiler -std=$standard; done
done
for compiler in g++ clang++; do check the_header_is_clean $compiler -std=c++17 -x c++; done
for source in tarball clone; do
    check installs_from $source
    check c_links_by_pkg_config $source
    check cxx_links_by_cmake_after_a_move $source
done
check the_library_is_small_and_keeps_to_itself
check the_manual_has_every_option
check uninstall_leaves_no_file
finish
