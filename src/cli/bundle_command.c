#include "base/file.h"
#include "base/system.h"
#include "cli/pack.h"
#include "cli/request.h"

#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    const char *output, *input;
    bool lists;
    cli_packer packer;
    kiln__bundle old;
} job;

static kiln_status want_cached(void *user, const kiln__cache_item *item, kiln__entry *entry, const char *damage)
{
    if (!damage) return cli_want(user, entry);
    return KILN_FAIL(KILN_ERR_FILE, "the cache entry %s cannot be packed: %s; run the program again", item->key,
                     damage);
}

static kiln_status add_cache(job *j, const char *folder, bool then_clear)
{
    kiln__cache cache = {0};
    if (!kiln__absolute_path(cache.folder, sizeof cache.folder, folder, "") || access(folder, R_OK) != 0)
        return kiln__file_error("read", folder);
    const kiln_status status = cli_visit_cache(&cache, &j->packer, want_cached);
    if (then_clear) kiln__cache_trim(&cache, 0);
    return status;
}

static kiln_status take_option(void *user, int option, const char *value)
{
    job *j = user;
    if (option == 'c') return add_cache(j, value, false);
    if (option == 'o') j->output = value;
    if (option == 'u' || option == 'l') j->input = value, j->lists = option == 'l';
    for (const char *at = value; option == 'a' && at; at = strchr(at, ',') ? strchr(at, ',') + 1 : NULL) {
        char name[32];
        kiln__arch arch;
        snprintf(name, sizeof name, "%.*s", (int)strcspn(at, ","), at);
        KILN_TRY(cli_parse_arch(name, &arch));
        if (arch.suffix)
            return KILN_BAD_ARG("give --arch %d; a kernel asks for sm_%d%c itself, with the option -arch=sm_%d%c",
                                arch.capability, arch.capability, arch.suffix, arch.capability, arch.suffix);
        KILN_TRY(cli_add_arch(&j->packer, arch.capability));
    }
    return KILN_OK;
}

static kiln_status add_named(job *j, int argc, char **argv)
{
    static const struct option options[] = {{"output", 1, NULL, 'o'}, {"arch", 1, NULL, 'a'}, {"cache", 1, NULL, 'c'},
                                            {"update", 1, NULL, 'u'}, {"list", 1, NULL, 'l'}, {0}};
    cli_request request = {0};
    kiln__jit *jit;
    KILN_TRY(cli_parse_request(argc, argv, &request, options, take_option, j));
    if (!request.what) return KILN_OK;
    KILN_TRY(cli_get_compiler(&j->packer, false, &jit));
    kiln__entry entry = {0};
    kiln_status status = cli_describe(&request, jit->toolkit, &entry);
    if (status == KILN_OK) status = cli_want(&j->packer, &entry);
    kiln__entry_free(&entry);
    return status;
}

static kiln_status add_run(job *j, char **command)
{
    char folder[PATH_MAX];
    if (!*command) return KILN_BAD_ARG("name a program after --");
    const char *temporary = kiln__env("TMPDIR");
    if (!kiln__absolute_path(folder, sizeof folder, temporary ? temporary : "/tmp", "/kiln-bundle-XXXXXX") ||
        !mkdtemp(folder))
        return kiln__file_error("create a folder in", temporary ? temporary : "/tmp");
    setenv("KILN_RECORD_DIR", folder, 1);
    unsetenv("KILN_BUNDLE"); /* it may be the file that is about to be made */

    pid_t child;
    int outcome = 0;
    errno = posix_spawnp(&child, *command, NULL, NULL, command, environ);
    kiln__failure failure = {0};
    if (errno || waitpid(child, &outcome, 0) < 0)
        kiln__keep_failure(&failure, kiln__file_error("run", *command));
    else if (outcome != 0)
        kiln__keep_failure(&failure, KILN_FAIL(KILN_ERR_STATE, "%s failed, so nothing is packed", *command));
    kiln__keep_failure(&failure, add_cache(j, folder, true));
    rmdir(folder);
    return kiln__raise(&failure);
}

static kiln_status read_old(job *j)
{
    KILN_TRY(kiln__bundle_read(&j->old, j->input));
    for (int i = 0; i < j->old.count; i++) {
        const kiln__entry *entry = &j->old.entries[i];
        if (j->lists) {
            printf("%-10s %-8s %s\n", kiln__part_text(entry, PART_TARGET),
                   kiln__is_user_kernel(entry) ? "own" : "built-in", kiln__part_text(entry, PART_NAME));
            continue;
        }
        KILN_TRY(cli_add_arch(&j->packer, kiln__entry_arch(entry)));
        KILN_TRY(cli_want(&j->packer, entry));
    }
    return KILN_OK;
}

static kiln_status write_bundle(const job *j, const char *path)
{
    kiln__text file = {0};
    kiln__bundle_encode(&j->packer.built, &file);
    const kiln_status status = kiln__publish_file(path, &file, true) ? KILN_OK : kiln__file_error("write", path);
    if (status == KILN_OK)
        printf("%s: %d kernels for %d architecture%s, %zu bytes\n", path, j->packer.wanted.count, j->packer.arch_count,
               j->packer.arch_count == 1 ? "" : "s", file.length);
    kiln__text_free(&file);
    return status;
}

static kiln_status run(job *j, int argc, char **argv)
{
    int end = 0;
    do { /* each "+" stands in for the command's name before the next kernel */
        const int start = end++;
        while (end < argc && strcmp(argv[end], "+") != 0 && strcmp(argv[end], "--") != 0) end++;
        KILN_TRY(add_named(j, end - start, argv + start));
    } while (end < argc && strcmp(argv[end], "+") == 0);

    if (j->lists) return read_old(j);
    if (!j->input && (!j->output || j->packer.arch_count == 0))
        return KILN_BAD_ARG("give --output FILE and --arch; see --help");
    const kiln__bundle named = j->packer.wanted; /* they go in after the old ones, to replace them */
    j->packer.wanted = (kiln__bundle){0};
    kiln_status status = j->input ? read_old(j) : KILN_OK;
    for (int i = 0; i < named.count && status == KILN_OK; i++) status = cli_want(&j->packer, &named.entries[i]);
    kiln__bundle_free(&(kiln__bundle){named.entries, named.count});
    KILN_TRY(status);
    if (end < argc) KILN_TRY(add_run(j, argv + end + 1));
    if (j->packer.wanted.count == 0)
        return KILN_BAD_ARG("there are no kernels to pack; name some, or a cache or a program that has used some");
    KILN_TRY(cli_build(&j->packer, &j->old));
    return write_bundle(j, j->output ? j->output : j->input);
}

kiln_status cli_bundle(int argc, char **argv)
{
    job j = {0};
    const kiln_status status = run(&j, argc, argv);
    cli_packer_free(&j.packer);
    kiln__bundle_free(&j.old);
    return status;
}
