#!/bin/sh
# usage: embed.sh SYMBOL FILE...
# Prints C that holds the files as an array of kiln_header, ended by a NULL name.
set -eu
symbol=$1
shift
printf '#include <kiln.h>\n\nconst kiln_header %s[] = {\n' "$symbol"
for file in "$@"; do
    printf '{.name = "%s", .text =\n' "${file##*/}"
    tr -d '\r' <"$file" | sed 's/[\\"?]/\\&/g; s/^/"/; s/$/\\n"/'
    printf '},\n'
done
printf '{0}};\n'
