#include "jit/bundle.h"

#include "base/file.h"
#include "jit/header_sets.h"

#include <stdlib.h>
#include <string.h>

#define KIND "bundle"
#define MAX_FILE_BYTES ((size_t)2 << 30)
enum { VERSION = 2 };

kiln_status kiln__bundle_add(kiln__bundle *bundle, kiln__entry *entry)
{
    KILN_TRY(kiln__entry_status(entry));
    kiln__entry *grown = realloc(bundle->entries, (size_t)(bundle->count + 1) * sizeof *grown);
    if (!grown) return KILN_NO_HOST_MEMORY();
    bundle->entries = grown;
    grown[bundle->count++] = *entry;
    *entry = (kiln__entry){0};
    return KILN_OK;
}

static void shorten(kiln__bundle *bundle, int count)
{
    while (bundle->count > count) kiln__entry_free(&bundle->entries[--bundle->count]);
}

kiln_status kiln__bundle_decode(kiln__bundle *bundle, kiln__span file, const char *name)
{
    kiln__span rest;
    const char *damage = kiln__open_file(file, KIND, VERSION, &rest);
    const int before = bundle->count;
    kiln_status status = KILN_OK;
    while (!damage && status == KILN_OK && rest.length) {
        kiln__entry entry = {0};
        if (kiln__entry_read(&rest, &entry))
            status = kiln__bundle_add(bundle, &entry);
        else
            damage = "a kernel in it is malformed";
        kiln__entry_free(&entry);
    }
    if (damage) status = KILN_FAIL(KILN_ERR_FILE, "cannot use %s as a bundle: %s", name, damage);
    if (status != KILN_OK) shorten(bundle, before);
    return status;
}

kiln_status kiln__bundle_read(kiln__bundle *bundle, const char *path)
{
    KILN_REQUIRE(path);
    kiln__text file = {0};
    const kiln_status status = kiln__read_file(&file, path, MAX_FILE_BYTES)
                                   ? kiln__bundle_decode(bundle, kiln__span_of(&file), path)
                                   : kiln__read_error("read the bundle", path, MAX_FILE_BYTES);
    kiln__text_free(&file);
    return status;
}

void kiln__bundle_encode(const kiln__bundle *bundle, kiln__text *file)
{
    kiln__begin_file(file, KIND, VERSION);
    for (int i = 0; i < bundle->count; i++) kiln__entry_write(&bundle->entries[i], file);
    kiln__seal_file(file);
}

void kiln__bundle_free(kiln__bundle *bundle)
{
    shorten(bundle, 0);
    free(bundle->entries);
    bundle->entries = NULL;
}

static bool same_part(const kiln__entry *a, const kiln__entry *b, kiln__part part)
{
    return kiln__same_span(kiln__span_of(&a->part[part]), kiln__span_of(&b->part[part]));
}

/* Whether the entry is some version of the wanted kernel. */
static bool is_same_kernel(const kiln__entry *entry, const kiln__entry *wanted)
{
    if (kiln__is_user_kernel(wanted)) return same_part(entry, wanted, PART_RECIPE);
    return same_part(entry, wanted, PART_NAME) && !kiln__is_user_kernel(entry);
}

static kiln__header_comparison compare_headers(const kiln__entry *stored, const kiln__entry *wanted)
{
    return kiln__compare_headers(kiln__span_of(&stored->part[PART_SOURCE]), kiln__span_of(&wanted->part[PART_SOURCE]));
}

kiln__match kiln__bundle_find(const kiln__bundle *bundle, const kiln__entry *wanted, int capability, int driver_version)
{
    kiln__match best = {0};
    int best_rank = 0;
    bool ambiguous = false;
    for (int i = 0; i < bundle->count; i++) {
        const kiln__entry *entry = &bundle->entries[i];
        const int arch = kiln__entry_arch(entry);
        if (!kiln__entry_suits(entry, capability) || !is_same_kernel(entry, wanted)) continue;
        const kiln__header_comparison headers = compare_headers(entry, wanted);
        const bool too_new = driver_version && kiln__entry_cuda_major(entry) > driver_version / 1000;
        if (too_new || headers == HEADERS_CHANGED) {
            best.obstacle = too_new
                                ? "was compiled for a newer CUDA than the driver runs; make the bundle with NVRTC 12"
                                : "was compiled from other headers than those here; make the bundle again";
            continue;
        }
        const kiln__match match = {entry, same_part(entry, wanted, PART_SOURCE), headers == HEADERS_SAME,
                                   entry->part[PART_CUBIN].length && arch / 10 == capability / 10};
        const int rank = (match.same_headers << 18) + (match.current << 17) + (match.native << 16) + arch;
        ambiguous |= best.entry && compare_headers(entry, best.entry) != HEADERS_SAME;
        if (rank < best_rank) continue;
        best = match;
        best_rank = rank;
    }
    if (!ambiguous || best.same_headers) return best;
    return (kiln__match){.obstacle = "is there with several sets of headers, and those here do not tell which; "
                                     "ship the headers, or give each kernel a define of its own"};
}
