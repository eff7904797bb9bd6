/* 128 bits of xxHash: against accidents, not against attackers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { KILN_HASH_DIGITS = 32 };

typedef struct {
    uint64_t low, high;
} kiln__hash;

/* The hash of everything that went into `before`, followed by these bytes. Start from zero. */
kiln__hash kiln__hash_more(kiln__hash before, const void *data, size_t bytes);
void kiln__hash_digits(kiln__hash hash, char digits[KILN_HASH_DIGITS + 1]);

static inline kiln__hash kiln__hash_of(const void *data, size_t bytes)
{
    return kiln__hash_more((kiln__hash){0, 0}, data, bytes);
}
