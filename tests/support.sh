# shellcheck shell=sh
# Sourced by the suites that are scripts. A test is a command; it runs under `set -e`, and may call `skip`.
passed=0 failed=0 skipped=0
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

skip() {
    echo "$1" >"$work/skipped"
    exit 0
}

needs() {
    for program in "$@"; do command -v "$program" >/dev/null || skip "it needs $program"; done
}

needs_gpu() {
    [ "${KILN_DEVICE:-}" != sim ] || skip "it needs a GPU"
}

lacks() { # PATTERN FILE...
    if grep -E "$@"; then exit 1; fi
}

check() {
    (
        set -ex
        "$@"
    ) >"$work/log" 2>&1
    # shellcheck disable=SC2181 # inside an `if`, `set -e` would do nothing
    if [ $? != 0 ]; then
        echo "FAILED $*"
        tail -n 30 "$work/log"
        failed=$((failed + 1))
    elif [ -f "$work/skipped" ]; then
        echo "SKIPPED $*: $(cat "$work/skipped")"
        skipped=$((skipped + 1))
    else
        passed=$((passed + 1))
    fi
    rm -f "$work/skipped"
}

finish() {
    echo "counts: $passed $failed $skipped"
    [ $failed = 0 ]
}
