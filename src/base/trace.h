/* What kiln tells a profiler. */
#pragma once

#include <kiln.h>

/* Marks a stretch of this thread's time for NVTX tools. They nest, and do nothing in a build without NVTX. */
void kiln__range_begin(const char *name);
/* Passes `status` on. */
kiln_status kiln__range_end(kiln_status status);
#define KILN_IN_RANGE(name, work) (kiln__range_begin(name), kiln__range_end(work))
