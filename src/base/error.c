#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local char last_text[KILN_ERROR_BYTES];
static _Thread_local kiln_status last_status;

void kiln__set_error(kiln_status status, const char *format, ...)
{
    char text[KILN_ERROR_BYTES];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    memcpy(last_text, text, strlen(text) + 1);
    last_status = status;
}

kiln_status kiln__last_status(void)
{
    return last_status;
}

kiln_status kiln__named(const char *name, kiln_status status)
{
    if (status != KILN_OK) kiln__set_error(status, "%s: %s", name, last_text);
    return status;
}

void kiln__keep_failure(kiln__failure *failure, kiln_status status)
{
    if (status == KILN_OK || failure->status != KILN_OK) return;
    failure->status = status;
    memcpy(failure->text, last_text, strlen(last_text) + 1);
}

kiln_status kiln__raise(const kiln__failure *failure)
{
    if (failure->status != KILN_OK) kiln__set_error(failure->status, "%s", failure->text);
    return failure->status;
}

kiln_status kiln__check_reserved(const char *name, const void *reserved, size_t bytes)
{
    const unsigned char *byte = reserved;
    for (size_t i = 0; i < bytes; i++)
        if (byte[i]) return KILN_BAD_ARG("%s.reserved is not zero; initialise the struct, as in `= {0}`", name);
    return KILN_OK;
}

const char *kiln_last_error(void)
{
    return last_text;
}

const char *kiln_status_name(kiln_status status)
{
    switch (status) {
    case KILN_OK: return "KILN_OK";
    case KILN_ERR_ARG: return "KILN_ERR_ARG";
    case KILN_ERR_NO_DEVICE: return "KILN_ERR_NO_DEVICE";
    case KILN_ERR_COMPILE: return "KILN_ERR_COMPILE";
    case KILN_ERR_NOMEM: return "KILN_ERR_NOMEM";
    case KILN_ERR_DRIVER: return "KILN_ERR_DRIVER";
    case KILN_ERR_NO_COMPILER: return "KILN_ERR_NO_COMPILER";
    case KILN_ERR_STATE: return "KILN_ERR_STATE";
    case KILN_ERR_FILE: return "KILN_ERR_FILE";
    }
    return "an unknown status";
}

const char *kiln_version(void)
{
    return KILN_VERSION;
}
