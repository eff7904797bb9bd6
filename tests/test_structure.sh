#!/bin/sh
# The shape of the code, as docs/architecture.md gives it.
# shellcheck disable=SC2317 # `check` calls the functions
. tests/support.sh

# From the lowest up, as that page's table lists them.
# shellcheck disable=SC2016 # the backquotes are Markdown's
folders=$(sed -n 's/^| `src\/\([a-z]*\)` .*/\1/p' docs/architecture.md | xargs)

the_page_lists_every_folder() {
    [ "$(echo "$folders" | xargs -n 1 | sort | xargs)" = "$(basename -a src/*/ | xargs)" ]
}

# Reads lines of "USER USED", each a path that starts with its folder in src/.
only_go_down() {
    awk -v order="$folders" 'BEGIN { for (i = split(order, name); i; i--) level[name[i]] = i }
        { split($1, user, "/"); split($2, used, "/"); lines++ }
        level[used[1]] > level[user[1]] { print $1 " uses " $2; wrong = 1 }
        END { exit wrong || lines < 100 }'
}

includes_go_down_and_form_no_circle() {
    (cd src && grep -o '^#include "[a-z]*/[a-z0-9_]*\.h"' -- */*.[ch]) | sed 's/:#include "/ /; s/"$//' >"$work/uses"
    only_go_down <"$work/uses"
    tsort "$work/uses" >/dev/null
}

# The simulator's files share one device, as a driver's do, and are left out.
calls_go_down_and_form_no_circle() {
    for source in src/*/*.c; do
        case $source in src/sim/*) continue ;; esac
        nm -g "$BUILD/obj/${source%.c}.o" | awk -v file="${source#src/}" '{ print $(NF - 1), $NF, file }'
    done >"$work/symbols"
    awk 'NR == FNR { if ($1 != "U" && $1 != "W" && $1 != "V") home[$2] = $3; next } $1 == "U" && $2 in home { print $3, home[$2] }' \
        "$work/symbols" "$work/symbols" | sort -u >"$work/uses"
    only_go_down <"$work/uses"
    tsort "$work/uses" >/dev/null
}

no_two_files_share_a_name() {
    basename -a src/*/*.[ch] | sort | uniq -d >"$work/shared"
    lacks . "$work/shared"
}

# Users' macros may have any such name.
the_public_templates_have_no_name_in_capitals() {
    for header in kiln.cuh arch.cuh collective.cuh pack.cuh types.cuh; do
        sed 's|//.*||; s/"[^"]*"//g' "kernels_src/$header" | grep -Eow '[A-Z][A-Z0-9_]*' || true
    done >"$work/names"
    lacks -v '^KILN_' "$work/names"
}

check the_public_templates_have_no_name_in_capitals
check the_page_lists_every_folder
check includes_go_down_and_form_no_circle
check calls_go_down_and_form_no_circle
check no_two_files_share_a_name
finish
