/* The way into the simulated driver: its calls, by name. */
#include "sim/sim.h"

#include <string.h>

SIM_EXPORT CUresult cuGetProcAddress_v2(const char *symbol, void **function, int version, cuuint64_t flags,
                                        CUdriverProcAddressQueryResult *status)
{
    (void)flags, (void)status;
#define X(name, since) {"cu" #name, since, (void (*)(void))sim_##name},
    static const struct {
        const char *symbol;
        int since;
        void (*function)(void);
    } calls[] = {SIM_DRIVER_CALLS(X) X(FuncGetParamInfo, 12040)};
#undef X
    *function = NULL;
    for (int i = 0; i < KILN_COUNT_OF(calls); i++)
        if (strcmp(calls[i].symbol, symbol) == 0 && version >= calls[i].since)
            memcpy(function, &calls[i].function, sizeof *function);
    return CUDA_SUCCESS;
}
