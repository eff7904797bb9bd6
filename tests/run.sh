#!/bin/sh
# usage: run.sh BUILD JOBS [SUITE...]
# Runs the suites side by side, on one cache. Each prints "counts: PASSED FAILED SKIPPED". TEST_WRAPPER, if set, is a
# command to run the C suites under, such as compute-sanitizer.
set -u
BUILD=$(cd "$1" && pwd)
jobs=$2
shift 2
export BUILD KILN_CACHE_DIR="$BUILD/tests/cache" KILN_TUNING_FILE="$BUILD/tests/untuned.txt"
unset KILN_BUNDLE KILN_CACHE_MAX_MB KILN_LOG

if [ "$jobs" = one ]; then
    export TEST_PART="${2:-1/1}"
    log=$BUILD/tests/logs/$1.${TEST_PART%/*}
    start=$(date +%s)
    if [ -f "tests/test_$1.sh" ]; then
        sh "tests/test_$1.sh"
    else
        ${TEST_WRAPPER:-} "$BUILD/tests/test_$1"
    fi >"$log" 2>&1
    status=$?
    # A suite that dies, or that a sanitizer faults at exit, counts as a failure.
    if [ $status != 0 ] && ! grep -aq '^counts: [0-9]* [1-9]' "$log"; then
        printf 'exited with %s\ncounts: 0 1 0\n' $status >>"$log"
    fi
    if [ $status = 0 ]; then shown='^SKIPPED'; else shown=.; fi
    printf '%-16s %s in %s s\n%s' "$*" "$([ $status = 0 ] && echo ok || echo FAILED)" $(($(date +%s) - start)) \
        "$(grep -a "$shown" "$log" | sed 's/^/    /')" | awk 1
    exit 0
fi

# The largest go first, so that they do not run alone at the end.
# shellcheck disable=SC2012,SC2046 # the names are plain words
[ $# != 0 ] || set -- $(ls -S tests/test_*.c tests/test_*.sh | sed 's|tests/test_||; s|\..*||')
rm -rf "$BUILD/tests/logs"
mkdir -p "$BUILD/tests/logs"
# The suites of array math spend their time compiling, so spare cores take parts of them. `faults` watches the GPU's
# free memory, so there it runs alone.
alone=
for suite in "$@"; do
    if [ "$suite" = faults ] && [ "${KILN_DEVICE:-}" != sim ]; then
        alone=$suite
    elif [ "$jobs" -ge 8 ] && grep -qs '"arrays.h"' "tests/test_$suite.c"; then
        for part in 1 2 3 4; do echo "$suite $part/4"; done
    else
        echo "$suite"
    fi
done >"$BUILD/tests/queue"
xargs -r -P "$jobs" -L 1 "$0" "$BUILD" one <"$BUILD/tests/queue"
[ -z "$alone" ] || "$0" "$BUILD" one "$alone"
cat "$BUILD"/tests/logs/* | awk '
    /^counts: / { passed += $2; failed += $3; skipped += $4 }
    END { printf "%d passed, %d failed, %d skipped\n", passed, failed, skipped; exit failed > 0 || passed + skipped == 0 }'
