/* What kiln tells the program, when asked. */
#pragma once

#include "base/error.h"

enum { KILN_LOG_COMPILES = 1, KILN_LOG_LAUNCHES = 2 };

typedef struct {
    int level;
    kiln_log_callback callback; /* NULL: stderr */
    void *user;
} kiln__logger;

kiln_status kiln__logger_init(kiln__logger *logger, const kiln_options *options);
/* Writes one line, if the logger's level reaches `level`. */
void kiln__log(const kiln__logger *logger, int level, const char *format, ...) KILN_PRINTF(3);
