#include "cli/cli.h"

#include "base/system.h"
#include "cuda/library.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

int cli_next_option(int argc, char **argv, const struct option *options)
{
    opterr = 0;
    const int found = getopt_long(argc, argv, ":D:I:o:", options, NULL);
    if (found != '?' && found != ':') return found < 0 ? 0 : found;
    kiln__set_error(KILN_ERR_ARG, found == ':' ? "%s needs a value" : "there is no option %s; see --help",
                    argv[optind - 1]);
    return -1;
}

kiln_status cli_parse_count(const char *option, const char *text, int64_t most, int64_t *value)
{
    if (kiln__parse_count(text, most, value)) return KILN_OK;
    return KILN_BAD_ARG("--%s is \"%s\"; give a whole number from 0 to %" PRId64, option, text, most);
}

kiln_status cli_parse_arch(const char *text, kiln__arch *arch)
{
    *arch = (kiln__arch){KILN_SIM_CAPABILITY, 0};
    if (strcmp(text, "sim") == 0 ||
        (kiln__parse_arch(text, arch) && arch->capability >= 10 && arch->capability < KILN_SIM_CAPABILITY))
        return KILN_OK;
    return KILN_BAD_ARG("the architecture \"%s\" is not of the form sm_90, 90 or sm_90a", text);
}

kiln_status cli_compiler(bool simulated, int capability, kiln__jit **jit)
{
    unsetenv("KILN_BUNDLE");
    unsetenv("KILN_RECORD_DIR");
    return kiln__jit_create(&(kiln_options){0}, simulated, 0, capability, jit);
}
