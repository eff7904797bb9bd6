#include "base/trace.h"

#ifdef KILN_HAVE_NVTX
#include <nvtx3/nvToolsExt.h>
#else
#define nvtxRangePushA(name) ((void)(name))
#define nvtxRangePop() ((void)0)
#endif

void kiln__range_begin(const char *name)
{
    nvtxRangePushA(name);
}

kiln_status kiln__range_end(kiln_status status)
{
    nvtxRangePop();
    return status;
}
