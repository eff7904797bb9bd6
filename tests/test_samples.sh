#!/bin/sh
# Each sample checks its own result, and fails if that is wrong.
# shellcheck disable=SC2317 # `check` calls the functions
. tests/support.sh

prints() { # WORDS SAMPLE ARGUMENT...
    words=$1 sample=$2
    shift 2
    [ "$sample" != tensor_core_hadamard ] || needs_gpu
    cd "$work"
    "$BUILD/samples/$sample" "$@" >printed
    grep -F "$words" printed
}

four_ranks_share_an_empty_cache() {
    needs mpirun
    [ -x "$BUILD/samples/mpi_power_iteration" ] || skip "it needs mpicc"
    export ASAN_OPTIONS=detect_leaks=0 # Open MPI leaks
    KILN_CACHE_DIR=$work/cache OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1 \
        PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe mpirun -n 4 "$BUILD/samples/mpi_power_iteration" >"$work/printed"
    grep '4 ranks find' "$work/printed"
}

check prints 'is {{10,3},{8,3}}' hadamard
check prints "kiln's choice" matrix_add
check prints 'kiln ptx compare' compare
check prints 'the same bits' small_gemv
check prints 'at most' large_gemv --steps 3
check prints 'Fused, in 2 launches' conjugate_gradient
check prints 'launches: 1' softmax
check prints 'of the true ones' kmeans
check prints 'launches: 1' monte_carlo
check prints 'Of 6 candidates' custom_kernel
check prints 'agree with the host' convolution
check prints 'were useful: 1.6%' tensor_core_hadamard
check prints 'exposed the race' find_a_race
check four_ranks_share_an_empty_cache
finish
