#include "base/hash.h"

#include <inttypes.h>
#include <stdio.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

kiln__hash kiln__hash_more(kiln__hash before, const void *data, size_t bytes)
{
    XXH128_hash_t hash = XXH3_128bits(bytes ? data : "", bytes);
    if (before.low || before.high) {
        const uint64_t both[] = {before.low, before.high, hash.low64, hash.high64};
        hash = XXH3_128bits(both, sizeof both);
    }
    return (kiln__hash){hash.low64, hash.high64};
}

void kiln__hash_digits(kiln__hash hash, char digits[KILN_HASH_DIGITS + 1])
{
    snprintf(digits, KILN_HASH_DIGITS + 1, "%016" PRIx64 "%016" PRIx64, hash.high, hash.low);
}
