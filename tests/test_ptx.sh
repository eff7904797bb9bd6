#!/bin/sh
# What the real NVRTC makes of the templates. It needs no GPU.
# shellcheck disable=SC2317 # `check` calls the functions
. tests/support.sh

ptx() { "$BUILD/kiln" ptx "$@"; }

holds_only_its_own_comparison() { # OP THE-PTX-CONDITIONS-THAT-MEAN-IT
    ptx compare --op "$1" --dtype f32 --vec 4 --block 256 --arch sm_90 >"$work/ptx"
    grep -Eo 'setp?\.[a-z.]*\.f32' "$work/ptx" | sort -u >"$work/found"
    [ -s "$work/found" ]
    lacks -v "\.($2)\." "$work/found"
}

is_wide() { # STORED-BYTES KERNEL...
    stored=$1
    shift
    ptx "$@" --stats >"$work/stats"
    grep -E '^loads +[0-9]+ of 16 bytes' "$work/stats"
    grep -E "^stores +[0-9]+ of $stored bytes" "$work/stats"
}

a_narrow_variant_is_narrow() {
    ptx mul --vec 1 --stats >"$work/stats"
    grep -E '^loads +[0-9]+ of 4 bytes$' "$work/stats"
}

every_template_assembles_without_spills() { # ARCH
    ptx fill --arch "$1" --stats | grep "^target  *sm_$1," || skip "this NVRTC has no sm_$1"
    scripts/ptx.sh "$BUILD/kiln" "$work/$1" --arch "$1" --stats
    for kernel in "reduce --op argmax" "reduce --op norm2 --dtype f64" "take" "and" "mod --layout strided" "gemv --layout strided" \
        "gemv --dtype f16" "gemv --dtype bf16 --transposed --rows 50 --cols 50 --batch 9999" \
        "reduce --op norm2 --axis 0 --dtype f64" "reduce --op argmax --axis 1 --dtype u8 --rows 9999 --cols 999" \
        "scan --axis 0 --rows 999 --cols 1024" "recurrence --dtype f64 --rows 999 --cols 1024" "put" "scatter --op max" "reduce --op variance" "matmul --dtype f64" \
        "matmul --dtype f16 --rows 7 --cols 9 --batch 99999" "gemv --dtype bf16 --second f32 --transposed" "gemv --dtype f16 --transposed --rows 32 --cols 1000000"; do
        # shellcheck disable=SC2086 # a list of words
        ptx $kernel --arch "$1" --stats >"$work/$1/$kernel"
    done
    for stats in "$work/$1"/*; do grep '^spills  *0 bytes' "$stats"; done
}

# Its tile is as large as the registers allow, which is faster than a smaller one that spills nothing.
a_long_scan_spills_little() {
    [ "$(ptx scan --rows 1 --cols 100000000 --stats | awk '/^spills/ { print $2 }')" -le 64 ]
}

# The compiler moves a load through the read-only cache above the wait for the previous kernel.
every_kernel_waits_and_has_no_read_only_load() {
    scripts/ptx.sh "$BUILD/kiln" "$work/ptx90"
    for file in "$work"/ptx90/*; do grep -q 'griddepcontrol.wait' "$file"; done
    lacks 'ld\.global\.nc' "$work"/ptx90/*
}

the_committed_ptx_is_current() {
    [ "$(ptx mul | grep release)" = "$(grep release ptx/mul_f32.ptx)" ] || skip "another NVRTC wrote it"
    scripts/ptx.sh "$BUILD/kiln" "$work/ptx90"
    diff -rq ptx "$work/ptx90" || { echo 'run make ptx' && false; }
}

an_entry_is_text_up_to_its_cubin() {
    KILN_CACHE_DIR=$work/cache "$BUILD/kiln" ptx mul >/dev/null
    sed '/^== cubin/q' "$work"/cache/*.kiln >"$work/text"
    grep -aq '^.visible .entry mul' "$work/text"
    [ "$(tr -cd '\000' <"$work/text" | wc -c)" = 0 ]
}

# That is all that NVRTC 12.0, and drivers before it, allow.
the_largest_general_kernel_has_4096_bytes_of_parameters_at_most() {
    "$BUILD/kiln" bundle --output "$work/large" --arch 90 reduce --op argmax --expr 'a + w'
    sed -n '/^.visible .entry .*r8k8/,/^)/s/.*\[\([0-9]*\)\].*/\1/p' "$work/large" >"$work/sizes"
    awk '{ total += $1 } END { exit NR != 28 || total > 4096 }' "$work/sizes"
}

# In t = a b; y = t + c, the product must be rounded before the sum.
fused_kernels_assemble_and_do_not_contract() {
    KILN_DEVICE=sim "$BUILD/kiln" bundle --output "$work/fused" --arch 90 -- "$BUILD/tests/test_fuse" kinds
    lacks -a '[1-9][0-9]* bytes spill' "$work/fused"
    for name in fused_mul_add_f32 fused_map_map_f32; do
        sed -n "/^.visible .entry $name/,/^}/p" "$work/fused" >"$work/ptx"
        grep -q 'add.rn.f32' "$work/ptx"
        lacks 'fma' "$work/ptx"
    done
    # Nor may a + 1 > a be taken for granted, since the sum may have wrapped.
    sed -n '/^.visible .entry fused_map_gt/,/^}/p' "$work/fused" | grep -q 'ld.global'
}

column_sums_short_axes_and_phases_assemble_for_an_old_gpu() {
    KILN_DEVICE=sim "$BUILD/kiln" bundle --output "$work/jobs" --arch 75 -- "$BUILD/tests/test_jobs" atax nearest_centre norm_and_product
    [ "$(grep -ac '^.visible .entry fused' "$work/jobs")" = 3 ]
    lacks -a '[1-9][0-9]* bytes spill|ld\.global\.nc' "$work/jobs"
}

a_gpu_newer_than_nvrtc_gets_ptx() {
    ptx fill --arch sm_500 --stats | grep '^target  *compute_'
}

check holds_only_its_own_comparison gt 'gt|leu'
check holds_only_its_own_comparison lt 'lt|geu'
check holds_only_its_own_comparison eq 'eq|neu'
check is_wide 16 mul
check is_wide 16 mul --dtype i8
check is_wide 16 add --dtype f64 --layout pitched
check is_wide 16 add --dtype f16 --layout unaligned
check is_wide 16 add --layout transposed
check is_wide 4 compare
check is_wide 8 compare --dtype bf16
check is_wide 4 compare --out bit
check is_wide 16 gemv
check a_narrow_variant_is_narrow
for arch in 75 80 90 120; do check every_template_assembles_without_spills $arch; done
check a_long_scan_spills_little
check every_kernel_waits_and_has_no_read_only_load
check the_committed_ptx_is_current
check an_entry_is_text_up_to_its_cubin
check the_largest_general_kernel_has_4096_bytes_of_parameters_at_most
check fused_kernels_assemble_and_do_not_contract
check column_sums_short_axes_and_phases_assemble_for_an_old_gpu
check a_gpu_newer_than_nvrtc_gets_ptx
finish
