#!/bin/sh
# usage: run.sh BUILD JOBS [SUITE...]
# Runs the suites side by side, on one cache. Each prints "counts: PASSED FAILED SKIPPED".
set -u
BUILD=$(cd "$1" && pwd)
jobs=$2
shift 2
export BUILD KILN_CACHE_DIR="$BUILD/tests/cache" KILN_TUNING_FILE="$BUILD/tests/untuned.txt"
unset KILN_BUNDLE KILN_CACHE_MAX_MB KILN_LOG

if [ "$jobs" = one ]; then
    start=$(date +%s)
    if [ -f "tests/test_$1.sh" ]; then
        sh "tests/test_$1.sh"
    else
        ${TEST_WRAPPER:-} "$BUILD/tests/test_$1"
    fi >"$BUILD/tests/$1.log" 2>&1
    status=$?
    # A suite that dies, or that a sanitizer faults at exit, counts as a failure.
    if [ $status != 0 ] && ! grep -aq '^counts: [0-9]* [1-9]' "$BUILD/tests/$1.log"; then
        printf 'exited with %s\ncounts: 0 1 0\n' $status >>"$BUILD/tests/$1.log"
    fi
    if [ $status = 0 ]; then shown='^SKIPPED'; else shown=.; fi
    printf '%-12s %s in %s s\n%s' "$1" "$([ $status = 0 ] && echo ok || echo FAILED)" $(($(date +%s) - start)) \
        "$(grep -a "$shown" "$BUILD/tests/$1.log" | sed 's/^/    /')" | awk 1
    exit 0
fi

# The largest go first, so that they do not run alone at the end.
# shellcheck disable=SC2012,SC2046 # the names are plain words
[ $# != 0 ] || set -- $(ls -S tests/test_*.c tests/test_*.sh | sed 's|tests/test_||; s|\..*||')
printf '%s\n' "$@" | xargs -P "$jobs" -n 1 "$0" "$BUILD" one
for suite in "$@"; do cat "$BUILD/tests/$suite.log"; done | awk '
    /^counts: / { passed += $2; failed += $3; skipped += $4 }
    END { printf "%d passed, %d failed, %d skipped\n", passed, failed, skipped; exit failed > 0 || passed + skipped == 0 }'
