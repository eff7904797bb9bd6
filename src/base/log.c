#include "base/log.h"

#include "base/system.h"

#include <stdarg.h>
#include <stdio.h>

kiln_status kiln__logger_init(kiln__logger *logger, const kiln_options *options)
{
    int64_t level = options->log;
    if (level == 0)
        KILN_TRY(kiln__env_count("KILN_LOG", options->log_callback ? KILN_LOG_COMPILES : 0, KILN_LOG_LAUNCHES, &level));
    *logger = (kiln__logger){(int)level, options->log_callback, options->log_user};
    return KILN_OK;
}

void kiln__log(const kiln__logger *logger, int level, const char *format, ...)
{
    if (logger->level < level) return;
    char line[KILN_ERROR_BYTES];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    if (logger->callback)
        logger->callback(logger->user, level, line);
    else
        fprintf(stderr, "kiln: %s\n", line);
}
