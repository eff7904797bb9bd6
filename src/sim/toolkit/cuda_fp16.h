// The simulator's version of the toolkit's header.
#pragma once
#include "sim_halves.cuh"

typedef sim_half_raw<10> __half_raw;
typedef sim_half<10> __half, half, __nv_half, nv_half;
typedef sim_half_pair<__half> __half2, half2, __nv_half2, nv_half2;
SIM_HALF_FUNCTIONS(__half, __half2, half)
