#!/bin/sh
# usage: install.sh install|uninstall BUILD VERSION SONAME, with PREFIX, LIBDIR and DESTDIR in the environment.
set -eu
verb=$1 build=$2 version=$3 soname=$4
for folder in "$PREFIX" "$LIBDIR"; do
    case $folder in /*) ;; *) echo "PREFIX and LIBDIR must be absolute paths, and \"$folder\" is not" >&2 && exit 1 ;; esac
done
root=${DESTDIR:-}$PREFIX lib=${DESTDIR:-}$LIBDIR

put() { # MODE FROM TO
    if [ "$verb" = install ]; then install -D -m "$1" -- "$2" "$3"; else rm -f -- "$3"; fi
}

link() { # TARGET NAME
    if [ "$verb" = install ]; then ln -sfn -- "$1" "$2"; else rm -f -- "$2"; fi
}

# Puts a file of packaging/ after lines that set what it needs to know.
put_with() { # FILE TO LINE...
    file=$1 to=$2
    shift 2
    { printf '%s\n' "$@" && cat "packaging/$file"; } >"$draft"
    put 644 "$draft" "$to/$file"
}

escaped() { printf '%s' "$1" | sed 's/[ #"'\''\\]/\\&/g'; }

draft=$(mktemp)
trap 'rm -f "$draft"' EXIT
put 755 "$build/kiln" "$root/bin/kiln"
for header in include/*.h; do put 644 "$header" "$root/$header"; done
put 644 packaging/kiln.1 "$root/share/man/man1/kiln.1"
put 644 "$build/libkiln.a" "$lib/libkiln.a"
put 755 "$build/libkiln-sim.so" "$lib/libkiln-sim.so"
put 755 "$build/libkiln.so" "$lib/libkiln.so.$version"
link "libkiln.so.$version" "$lib/$soname"
link "$soname" "$lib/libkiln.so"
put_with kiln.pc "$lib/pkgconfig" "prefix=$(escaped "$PREFIX")" "libdir=$(escaped "$LIBDIR")" "version=$version"
put_with kilnConfig.cmake "$lib/cmake/kiln" "set(_kiln_soname $soname)" \
    "set(_kiln_include [==[$(realpath -ms --relative-to="$LIBDIR" "$PREFIX/include")]==])"
put_with kilnConfigVersion.cmake "$lib/cmake/kiln" "set(PACKAGE_VERSION $version)"
[ "$verb" = install ] || [ ! -d "$lib/cmake/kiln" ] || rmdir --ignore-fail-on-non-empty -- "$lib/cmake/kiln"
