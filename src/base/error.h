/* Failures. */
#pragma once

#include <kiln.h>

#define KILN_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define KILN_COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

enum { KILN_ERROR_BYTES = 4096 };

/* Records this thread's failure. The arguments may include kiln_last_error(). */
void kiln__set_error(kiln_status status, const char *format, ...) KILN_PRINTF(2);
kiln_status kiln__last_status(void);
/* Passes `status` on; a failure's text gains "name: " in front. */
kiln_status kiln__named(const char *name, kiln_status status);
/* Refuses a public struct whose reserved tail is not zero. */
kiln_status kiln__check_reserved(const char *name, const void *reserved, size_t bytes);

/* Carries the first of several failures past a clean-up, or to another thread. Start it zeroed. */
typedef struct {
    kiln_status status;
    char text[KILN_ERROR_BYTES];
} kiln__failure;

/* Keeps `status` and this thread's text, unless it is KILN_OK or a failure is kept already. */
void kiln__keep_failure(kiln__failure *failure, kiln_status status);
/* Makes what was kept this thread's latest failure. */
kiln_status kiln__raise(const kiln__failure *failure);

#define KILN_FAIL(status, ...) (kiln__set_error(status, __VA_ARGS__), (status))
#define KILN_BAD_ARG(...) KILN_FAIL(KILN_ERR_ARG, __VA_ARGS__)
#define KILN_NO_HOST_MEMORY() KILN_FAIL(KILN_ERR_NOMEM, "the host is out of memory; free some and try again")

#define KILN_TRY(call)                      \
    do {                                    \
        const kiln_status tried = (call);   \
        if (tried != KILN_OK) return tried; \
    } while (0)

#define KILN_REQUIRE(pointer)                                          \
    do {                                                               \
        if (!(pointer)) return KILN_BAD_ARG("`%s` is NULL", #pointer); \
    } while (0)
