#include "jit/diagnosis.h"

#include "cuda/toolkit.h"
#include "jit/search.h"

#include <stdio.h>
#include <string.h>

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define GIVE_FOLDER "Give a header's folder in include_paths"
#define NAME_ADVICE "Name a __global__ function, or a variable with & in front, such as \"&scale\".\n"
#define GUARD "Put what only the host needs, its includes too, between #ifndef __CUDACC_RTC__ and #endif.\n"

static bool add_once(kiln__text *options, const char *option, const char *value)
{
    char line[64];
    snprintf(line, sizeof line, "%s%s\n", option, value);
    if (strstr(kiln__string(options), line)) return false;
    kiln__text_format(options, "%s", line);
    return !options->failed;
}

/* Whether the log quotes a name that `text` has between `before` and `after`. GCC may use the quotes of UTF-8. */
static bool quotes_a_name_in(const char *log, const char *text, const char *before, const char *after)
{
    for (const char *at = log; *at; at += strcspn(at, NAME_LETTERS)) {
        const char *name = at;
        char wanted[64];
        at += strspn(at, NAME_LETTERS);
        if (at > name && *at && strchr("\"'\xE2", *at) &&
            snprintf(wanted, sizeof wanted, "%s%.*s%s", before, (int)(at - name), name, after) < (int)sizeof wanted &&
            strstr(text, wanted))
            return true;
    }
    return false;
}

static bool lacks_header(const char *log, const char *name)
{
    const char *text = kiln__header_named(kiln__standard_headers, name)->text;
    const bool has_overloads =
        quotes_a_name_in(log, text, "IN_DOUBLE(", ")") || quotes_a_name_in(log, text, "::", "((double)");
    return quotes_a_name_in(log, text, "#define ", " ") || quotes_a_name_in(log, text, "using ", " =") ||
           (strstr(log, "more than one instance") && has_overloads);
}

/* Only a source that fails without them gets these. So one that has its own INFINITY or uint32_t keeps it, and the
 * constants of the others do not become variables in their modules. */
bool kiln__add_lacking_options(const char *log, kiln__text *options)
{
    static const char *const implied[] = {"math.h", "float.h", "limits.h", "stdint.h", "stdlib.h"};
    bool added = strstr(log, "Consider using -default-device") && add_once(options, "-default-device", "");
    for (int i = 0; i < KILN_COUNT_OF(implied); i++)
        if (lacks_header(log, implied[i])) added |= add_once(options, "--pre-include=", implied[i]);
    return added;
}

bool kiln__log_lacks_file(const char *log)
{
    return strstr(log, "open source file") || strstr(log, "No such file") || strstr(log, "file not found");
}

static const char *host_code_advice(const char *log)
{
    static const char *const signs[] = {"__host__ function", "<<<",      "main(",      "cudaMalloc",
                                        "cudaMemcpy",        "cudaFree", "cudaDevice", "cudaStream",
                                        "cudaEvent",         "cudaGet",  "std::cout"};
    static const char c_library[] = " exit abort atoi atof getenv calloc realloc rand srand FILE stdout stderr fopen "
                                    "fprintf sprintf snprintf puts perror ";
    bool found = quotes_a_name_in(log, c_library, " ", " ");
    for (int i = 0; i < KILN_COUNT_OF(signs); i++) found = found || strstr(log, signs[i]);
    return found ? "The source seems to hold host code. " GUARD : "";
}

const char *kiln__advice(const char *log, const char *toolkit, int nvrtc_major)
{
    const int toolkit_major = *toolkit && strstr(log, toolkit) ? kiln__toolkit_major(toolkit) : 0;
    if (toolkit_major && toolkit_major != nvrtc_major)
        return "The toolkit's headers and NVRTC are from different versions of CUDA. Set CUDA_HOME or KILN_NVRTC so "
               "that they agree.\n";
    if (strstr(log, "Name expression must form") && strstr(log, "as a constant")) return NAME_ADVICE;
    if (strstr(log, "/cub/") && (kiln__log_lacks_file(log) || strstr(log, "__host__ function")))
        return "<cub/cub.cuh> and CUB's device-wide algorithms hold host code. Include only what you use of cub/block "
               "and cub/warp, such as <cub/block/block_reduce.cuh>.\n";
    if (!kiln__log_lacks_file(log)) return host_code_advice(log);
    return *toolkit ? GIVE_FOLDER ". " GUARD
                    : GIVE_FOLDER "; for the toolkit's, and those of C++, set CUDA_HOME. " GUARD;
}

const char *kiln__simulator_advice(const char *log)
{
    if (strncmp(log, KILN_SIM_REFUSAL, strlen(KILN_SIM_REFUSAL)) == 0) return "";
    if (strstr(log, "name:1:") && strstr(log, "constant expression")) return NAME_ADVICE;
    if (!kiln__log_lacks_file(log)) return host_code_advice(log);
    return GIVE_FOLDER ". " GUARD "The simulator has few of the toolkit's headers; put the others under #ifdef "
                       "__CUDA_ARCH__, or use a GPU.\n";
}
