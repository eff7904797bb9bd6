#include "sim/unsupported.h"

#include "base/error.h"

#include <stdio.h>
#include <string.h>

#define NAME "%63[A-Za-z0-9_]"
#define QUOTE "%*[^ A-Za-z0-9_]" /* in ASCII or in UTF-8 */

static const struct {
    const char *sign, *name;
} features[] = {{"cub/", "CUB"},
                {"thrust/", "Thrust"},
                {"curand", "cuRAND"},
                {"mma.h", "tensor cores"},
                {"this_cluster", "a cluster's group"},
                {"cluster_group", "a cluster's group"},
                {"coalesced_", "coalesced groups"},
                {"cudaTextureObject_t", "textures"},
                {"tex1D", "textures"},
                {"tex2D", "textures"},
                {"tex3D", "textures"},
                {"cudaSurfaceObject_t", "surfaces"},
                {"__cxxabiv1", "virtual functions"}, /* the linker lacks these */
                {"__cxa_pure_virtual", "virtual functions"},
                {"operator new", "new and delete"},
                {"operator delete", "new and delete"},
                {"Assembler messages", "inline PTX"},
                {"<inline asm>", "inline PTX"},
                {"put constraint", "inline PTX"}, /* of an input or an output */
                {"impossible constraint", "inline PTX"},
                {"operand constraint", "inline PTX"}};

/* An undeclared name with two underscores in front is taken for one of CUDA's. The formats are GCC's and Clang's. */
static bool find_intrinsic(const char *log, char *name, size_t name_bytes)
{
    for (const char *error = strstr(log, "error: "); error; error = strstr(error + 1, "error: ")) {
        char found[64];
        int end = 0;
        const bool undeclared =
            (sscanf(error, "error: " QUOTE NAME QUOTE " was not declared%n", found, &end) == 1 && end) ||
            sscanf(error, "error: use of undeclared identifier '" NAME, found) == 1;
        if (!undeclared || strncmp(found, "__", 2) != 0) continue;
        snprintf(name, name_bytes, "%s", found);
        return true;
    }
    return false;
}

bool sim_find_unsupported(const char *log, char *name, size_t name_bytes)
{
    for (int i = 0; i < KILN_COUNT_OF(features); i++)
        if (strstr(log, features[i].sign)) {
            snprintf(name, name_bytes, "%s", features[i].name);
            return true;
        }
    return find_intrinsic(log, name, name_bytes);
}
