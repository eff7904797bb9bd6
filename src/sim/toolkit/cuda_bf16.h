// The simulator's version of the toolkit's header, which also brings that for __half.
#pragma once
#include "cuda_fp16.h"

typedef sim_half_raw<7> __nv_bfloat16_raw;
typedef sim_half<7> __nv_bfloat16, nv_bfloat16;
typedef sim_half_pair<__nv_bfloat16> __nv_bfloat162, nv_bfloat162;
SIM_HALF_FUNCTIONS(__nv_bfloat16, __nv_bfloat162, bfloat16)
