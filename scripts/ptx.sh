#!/bin/sh
# usage: ptx.sh KILN FOLDER [OPTION...]
# Writes what `kiln ptx`, with those options, prints for a specialisation of each kind.
set -eu
kiln=$1
folder=$2
shift 2
mkdir -p "$folder"

# xargs splits each line into the file's name and the kernel.
# shellcheck disable=SC2016 # the inner shell expands them
xargs -L 1 -P 2 sh -c 'kiln=$1 folder=$2 options=$3 name=$4; shift 4; "$kiln" ptx "$@" $options >"$folder/$name.ptx"' sh "$kiln" "$folder" "$*" <<'END'
mul_f32 mul
mul_f16_unaligned mul --dtype f16 --layout unaligned
add_f32_pitched add --layout pitched
add_f32_transposed add --layout transposed
gt_f32_to_bytes compare --op gt
gt_f32_to_bits compare --op gt --out bit
map_fused map --expr 'a > b ? a*b + c : c/2'
reduce_sum reduce --op sum
reduce_sum_columns reduce --op sum --axis 0
compress_positive compress --expr 'a > 0'
add_bf16_rows_of_3 add --dtype bf16 --layout transposed --rows 1000000 --cols 3
reduce_sum_bf16_columns_of_50 reduce --op sum --axis 0 --dtype bf16 --rows 1000000 --cols 50
gemv_n gemv
gemv_t_bf16 gemv --dtype bf16 --transposed
gemv_batch_4x4 gemv --rows 4 --cols 4 --batch 1000000
matmul_batch_4x4 matmul --rows 4 --cols 4 --batch 1000000
matmul_8_columns matmul --cols 8 --inner 4096
matmul_8_rows_bf16 matmul --dtype bf16 --transposed --rows 8 --inner 4096
scan_sum scan --rows 1 --cols 1000000
scatter_sum scatter --rows 100000 --cols 1 --second i32
random_normal random --op normal
END

# A fused kernel has no command line, so that of the sample is taken from a bundle.
[ $# = 0 ] || exit 0
KILN_DEVICE=sim "$kiln" bundle --output "$folder/bundle" --arch 90 -- "${kiln%/*}/samples/softmax" >/dev/null
awk '/^== name/ { getline; is_fused = /^fused/ } /^== / { wanted = is_fused && $2 == "ptx"; next } wanted' \
    "$folder/bundle" >"$folder/fused_softmax.ptx"
rm "$folder/bundle"
