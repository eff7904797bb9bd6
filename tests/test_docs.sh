#!/bin/sh
# The docs' programs run and print what the docs say, their fragments compile, and what they quote exists.
# shellcheck disable=SC2317,SC2013 # `check` calls the functions, and the names of pages are plain words
. tests/support.sh

# Each block of C becomes N.c, and a block of text straight after it N.txt.
code_works() { # PAGE
    rm -f "$work"/*.c "$work"/*.txt
    awk -v to="$work/" '/^```/ { file = $0 == "```c" ? to NR ".c" : $0 == "```text" && NR - ended < 5 ? to last ".txt" : "" }
        /^```c$/ { last = NR } /^```$/ && was_c { ended = NR } /^```/ { was_c = $0 == "```c"; next }
        file { print >file }' ended=-9 "$1"
    for file in "$work"/*.c; do
        if grep -q '^int main' "$file"; then
            cc -std=c11 -Wall -Werror -Iinclude "$file" -L"$BUILD" -lkiln -Wl,-rpath,"$BUILD" -o "$work/program"
            "$work/program" | diff "${file%.c}.txt" -
        else
            printf '#include <kiln_dlpack.h>\n#include <stdio.h>\nkiln_context *ctx; kiln_stream *s; int64_t n;
                kiln_array out, a, b, c, A, x, y, mask, count;\nvoid fragment(void) {\n#include "%s"\n}\n' "$file" |
                cc -std=c11 -Wall -Wno-unused -Werror -Iinclude -fsyntax-only -x c -
        fi
    done
}

links_lead_to_files() {
    for page in README.md docs/*.md; do
        for target in $(grep -Eo '\]\([^)#]+' "$page" | cut -c 3-); do [ -e "$(dirname "$page")/$target" ]; done
    done
    for page in $(grep -rEoh 'docs/[a-z-]+\.md' include src kernels_src bench samples tests | sort -u); do [ -e "$page" ]; done
    for page in docs/*.md; do grep -qF "($page)" README.md; done
}

quoted_messages_exist() {
    # shellcheck disable=SC2016 # the backquotes are Markdown's
    sed -n 's/^| `\([^`]*\)`.*/\1/p' docs/troubleshooting.md docs/fusion.md | sed 's/ *… */\n/g' | grep . >"$work/messages"
    while read -r message; do grep -qaF -- "$message" "$BUILD/libkiln.so"; done <"$work/messages"
}

the_tables_follow_from_the_results() {
    needs "${PYTHON:-python3}"
    "${PYTHON:-python3}" bench/report.py --check
}

for page in $(grep -l '^```c$' README.md docs/*.md); do check code_works "$page"; done
check links_lead_to_files
check quoted_messages_exist
check the_tables_follow_from_the_results
finish
