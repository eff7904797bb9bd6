#include "runtime/context.h"
#include "workload.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* Given a capability too, it names the NVRTC for that GPU. Otherwise it runs two kernels, and says what that took. */
int child_main(int argc, char **argv)
{
    if (argc > 2) {
        kiln__jit *jit = NULL;
        if (kiln__jit_create(&(kiln_options){0}, false, 13000, (int)strtol(argv[2], NULL, 10), &jit)) return 1;
        puts(jit->file.path);
        kiln__jit_destroy(jit);
        return 0;
    }
    ctx = OPEN(0);
    OK(square_some(ctx, 1));
    OK(run_adding(ctx, ADDING("k<float,4>"), 4));
    const kiln_stats stats = stats_of(ctx);
    printf("%s: %d compiled, %d read, NVRTC %s\n", argv[1], (int)stats.misses, (int)stats.disk_hits,
           ctx->jit->loaded ? "loaded" : "not loaded");
    kiln_close(ctx);
    return 0;
}

static const char *setting(const char *name, const char *value)
{
    static char text[PATH_MAX + 32];
    snprintf(text, sizeof text, "%s=%s", name, value);
    return text;
}

/* What squaring takes in a new context with that cache. */
static kiln_stats square_with(const char *folder)
{
    kiln_context *fresh = OPEN(.cache_dir = folder, .log_callback = keep_log);
    OK(square_some(fresh, 1));
    const kiln_stats stats = stats_of(fresh);
    kiln_close(fresh);
    return stats;
}

START_TEST(a_second_process_does_not_even_load_nvrtc)
{
    const char *cache = setting("KILN_CACHE_DIR", scratch_path("a cache/d\u00e9j\u00e0 vu; $(false)"));
    RUNS(cache, "self", "first");
    EXPECT_OUTPUT("2 compiled, 0 read, NVRTC loaded");
    RUNS(cache, "self", "second");
    EXPECT_OUTPUT("0 compiled, 2 read, NVRTC not loaded");
    RUNS(cache, "KILN_CACHE_MAX_MB=0", "self", "third");
    EXPECT_OUTPUT("2 compiled, 0 read");
}
END_TEST

START_TEST(an_entry_is_readable_and_counted)
{
    kiln_context *fresh = OPEN(.cache_dir = scratch_path("cache"));
    kiln_launch_info info = {0};
    OK(square_some(fresh, 1));
    OK(square_some(fresh, 1));
    OK(kiln_get_last_launch(kiln_default_stream(fresh), &info));
    const char *text = read_file(info.cache_file)->data;
    ck_assert(strstr(text, "kiln cache entry 2\n") == text && strstr(text, "__global__") &&
              strstr(text, on_gpu ? ".entry " : "== ptx"));
    const kiln_stats stats = stats_of(fresh);
    ck_assert(stats.misses == 1 && stats.memory_hits == 1 && stats.kernels == 1 && stats.compile_ms > 0);
    kiln_close(fresh);
}
END_TEST

START_TEST(a_damaged_entry_is_compiled_again_and_replaced)
{
    char path[PATH_MAX];
    square_with(scratch_path("cache"));
    ck_assert_int_eq(count_files(scratch_path("cache"), ".kiln", path), 1);
    const kiln__text *entry = read_file(path);
    entry->data[entry->length - 100] ^= 4;
    write_file(path, entry->data, _i * entry->length / 2); /* empty, cut in half, or with one bit flipped */
    const kiln_stats stats = square_with(scratch_path("cache"));
    ck_assert(stats.misses == 1 && stats.cache_errors == 1);
    EXPECT_LOGGED(_i ? "checksum is wrong" : "it is empty");
    ck_assert_uint_eq(square_with(scratch_path("cache")).disk_hits, 1);
}
END_TEST

START_TEST(sixteen_processes_share_an_empty_cache)
{
    int children[16];
    const char *cache = setting("KILN_CACHE_DIR", scratch_path("cache"));
    for (int i = 0; i < KILN_COUNT_OF(children); i++) children[i] = START(cache, "self", "racer");
    for (int i = 0; i < KILN_COUNT_OF(children); i++)
        EXPECT(finish_child(children[i]) == 0, "child %d:\n%s", i, output);
    ck_assert_int_eq(count_files(scratch_path("cache"), "", NULL), 2);
    RUNS(cache, built("kiln"), "cache", "verify");
}
END_TEST

/* A writer holds a lock on its draft, which the system drops when it dies. */
START_TEST(a_killed_writers_draft_is_removed_and_a_live_ones_kept)
{
    const char *dead = scratch_path("cache/0123456789abcdef0123456789abcdef.kiln.draft-00dead");
    const char *live = scratch_path("cache/0123456789abcdef0123456789abcdef.kiln.draft-00a11e");
    write_text(dead, "kiln cache entry 1\n== na");
    write_text(live, "kiln cache entry 1\n== na");
    write_text(scratch_path("cache/notes.txt"), "the user's");
    const int writer = open(live, O_WRONLY);
    ck_assert(writer >= 0 && flock(writer, LOCK_EX) == 0);
    square_with(scratch_path("cache"));
    ck_assert(access(dead, F_OK) != 0 && access(live, F_OK) == 0 && access(scratch_path("cache/notes.txt"), F_OK) == 0);
    close(writer);
}
END_TEST

static void sample_entry(kiln__entry *entry, char key[KILN_HASH_DIGITS + 1], int number)
{
    *entry = (kiln__entry){0};
    kiln__text_format(&entry->part[PART_PTX], "%1000d", number);
    snprintf(key, KILN_HASH_DIGITS + 1, "%032x", number);
}

static kiln__cache scratch_cache(int64_t max_bytes)
{
    kiln__cache cache = {.max_bytes = max_bytes};
    snprintf(cache.folder, sizeof cache.folder, "%s", scratch_path("cache"));
    return cache;
}

START_TEST(a_write_that_finds_no_room_leaves_nothing)
{
    const kiln__cache cache = scratch_cache(1 << 20);
    kiln__entry entry;
    char key[KILN_HASH_DIGITS + 1];
    struct rlimit limit;
    sample_entry(&entry, key, 1);
    getrlimit(RLIMIT_FSIZE, &limit);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){500, limit.rlim_max});
    const bool written = kiln__cache_write(&cache, key, &entry);
    setrlimit(RLIMIT_FSIZE, &limit);
    ck_assert(!written && count_files(cache.folder, "", NULL) == 0);
    kiln__entry_free(&entry);
}
END_TEST

static void write_sample(const kiln__cache *cache, int number)
{
    kiln__entry entry;
    char key[KILN_HASH_DIGITS + 1];
    sample_entry(&entry, key, number);
    EXPECT(kiln__cache_write(cache, key, &entry), "entry %d", number);
    kiln__entry_free(&entry);
}

START_TEST(the_least_recently_used_of_500_go)
{
    const kiln__cache cache = scratch_cache(12000); /* ten of them */
    for (int i = 0; i < 500; i++) {
        write_sample(&cache, i);
        kiln__cache_touch(&cache, "00000000000000000000000000000000");
    }
    kiln__cache_item *items = NULL;
    ck_assert_int_eq(kiln__cache_list(&cache, &items), 10);
    for (int i = 0; i < 10; i++)
        EXPECT(strtol(items[i].key, NULL, 16) == (i < 9 ? 491 + i : 0), "%s stayed", items[i].key);
    free(items);
}
END_TEST

static int64_t bytes_in(const kiln__cache *cache)
{
    kiln__cache_item *items = NULL;
    int64_t bytes = 0;
    for (int i = kiln__cache_list(cache, &items); i > 0; i--) bytes += items[i - 1].bytes;
    free(items);
    return bytes;
}

/* With room for all of the entries, and then for half. */
START_TEST(a_write_seldom_lists_a_large_cache)
{
    const kiln__cache cache = scratch_cache(_i ? 600000 : 1 << 30);
    for (int i = 0; i < 1000; i++) write_sample(&cache, i);
    const int watch = inotify_init1(IN_NONBLOCK);
    SKIP_UNLESS(watch >= 0 && inotify_add_watch(watch, cache.folder, IN_ACCESS) >= 0, "it needs inotify");
    int listings = 0;
    for (int i = 1000; i < 1100; i++) {
        write_sample(&cache, i);
        _Alignas(struct inotify_event) char events[4096];
        const ssize_t bytes = read(watch, events, sizeof events);
        bool listed = false;
        for (const char *at = events; at < events + (bytes > 0 ? bytes : 0);) {
            const struct inotify_event *event = (const void *)at;
            listed |= event->len == 0; /* the folder itself was read, and no file in it */
            at += sizeof *event + event->len;
        }
        listings += listed;
    }
    close(watch);
    ck_assert_int_le(listings, _i ? 4 : 0);
    ck_assert(bytes_in(&cache) <= cache.max_bytes && bytes_in(&cache) > 540000);
}
END_TEST

START_TEST(a_large_cache_notices_files_that_others_add)
{
    const kiln__cache cache = scratch_cache(200000);
    static char large[150000];
    for (int i = 0; i < 100; i++) write_sample(&cache, i);
    usleep(20000); /* a tick of the file system's clock */
    write_file(scratch_path("cache/ffffffffffffffffffffffffffffffff.kiln"), large, sizeof large);
    write_sample(&cache, 100);
    ck_assert_int_le(bytes_in(&cache), cache.max_bytes);
    ck_assert(kiln__cache_trim(&cache, 0) && rmdir(cache.folder) == 0);
}
END_TEST

START_TEST(a_cache_that_cannot_be_used_costs_only_a_compile)
{
    write_text(scratch_path("file"), "not a folder");
    const kiln_stats stats = square_with(scratch_path("file"));
    ck_assert(stats.misses == 1 && stats.cache_errors == 1);
    EXPECT_LOGGED("cannot write");
    RUNS("KILN_CACHE_DIR=", "XDG_CACHE_HOME=", "HOME=", "self", "homeless");
    RUNS("KILN_CACHE_DIR=", "XDG_CACHE_HOME=", "HOME=/proc", "self", "read-only");
    RUNS("KILN_CACHE_DIR=", setting("XDG_CACHE_HOME", scratch_path("xdg")), "self", "xdg");
    ck_assert_int_eq(count_files(scratch_path("xdg/kiln"), ".kiln", NULL), 2);
}
END_TEST

static uint64_t misses_of(const kiln_kernel_desc *desc, int amount, int64_t compiler_age)
{
    kiln_context *fresh = OPEN(.cache_dir = scratch_path("cache"));
    fresh->jit->file.modified_ns += compiler_age;
    OK(run_adding(fresh, desc, amount));
    const uint64_t misses = stats_of(fresh).misses;
    kiln_close(fresh);
    return misses;
}

START_TEST(whatever_reaches_the_compiler_is_in_the_key)
{
    const char *folders[] = {strdup(scratch_path("include")), NULL};
    kiln_kernel_desc desc = {"k<float, 1>", "#include \"extra.h\"\n#include \"k.h\"", .include_paths = folders,
                             .headers = (const kiln_header[]){{"k.h", ADDING_SOURCE}, {0}}};
    write_text(scratch_path("include/extra.h"), "#include \"deep/er.h\"\n");
    write_text(scratch_path("include/deep/er.h"), "#define EXTRA 10\n");
    ck_assert_uint_eq(misses_of(&desc, 11, 0), 1);
    ck_assert_uint_eq(misses_of(&desc, 11, 0), 0);
    write_text(scratch_path("include/deep/er.h"), "#define EXTRA 20\n");
    ck_assert_uint_eq(misses_of(&desc, 21, 0), 1);
    desc.source = "#include \"k.h\"";
    ck_assert_uint_eq(misses_of(&desc, 1, 0), 1);
    desc.defines = (const char *const[]){"EXTRA=5", NULL};
    ck_assert_uint_eq(misses_of(&desc, 6, 0), 1);
    desc.options = (const char *const[]){"--use_fast_math", NULL};
    ck_assert_uint_eq(misses_of(&desc, 6, 0), 1);
    ck_assert(misses_of(&desc, 6, 1) == 1 && misses_of(&desc, 6, 0) == 0);
    free((void *)folders[0]);

    const char *cache = setting("KILN_CACHE_DIR", scratch_path("by-arch"));
    RUNS(cache, built("kiln"), "ptx", "fill", "--arch", "80");
    RUNS(cache, built("kiln"), "ptx", "fill", "--arch", "86");
    EXPECT_OUTPUT(".target sm_86");
}
END_TEST

START_TEST(named_kernels_are_ready_before_their_first_call)
{
    kiln_context *fresh = OPEN(.no_disk_cache = 1);
    const kiln_spec specs[] = {{"mul", .dtype = KILN_F32},
                               {"gt", .dtype = KILN_I8, .out = KILN_BIT},
                               {"mul", .dtype = KILN_F32},
                               {"pow", .dtype = KILN_F32}};
    REFUSED(kiln_precompile(fresh, 4, specs), "specs[3]: there is no operation \"pow\"");
    OK(kiln_precompile(fresh, 3, specs));
    OK(square_some(fresh, 1));
    ck_assert_uint_eq(stats_of(fresh).misses, 2);
    kiln_close(fresh);
}
END_TEST

static const struct {
    int capability, arch;
    bool cubin;
} targets[] = {{90, 90, true}, {87, 86, true}, {120, 90, false}, {70, 0, false}};

START_TEST(a_gpu_newer_than_nvrtc_gets_the_best_older_target)
{
    const kiln__target target = kiln__choose_target((const int[]){75, 80, 86, 90}, 4, targets[_i].capability);
    ck_assert(target.arch == targets[_i].arch && target.cubin == targets[_i].cubin);
}
END_TEST

START_TEST(a_gpu_that_nvrtc_13_has_dropped_gets_12)
{
    write_text(scratch_path("lib/libnvrtc.so.12"), "");
    write_text(scratch_path("lib/libnvrtc.so.13"), "");
    const char *both = setting("LD_LIBRARY_PATH", scratch_path("lib"));
    RUNS(both, "KILN_NVRTC=", "self", "nvrtc", "70");
    EXPECT_OUTPUT("libnvrtc.so.12");
    RUNS(both, "KILN_NVRTC=", "self", "nvrtc", "75");
    EXPECT_OUTPUT("libnvrtc.so.13");
}
END_TEST

static PFN_cuModuleLoadData_v2000 load_module;

static CUresult refuse_ptx(CUmodule *module, const void *image)
{
    return strncmp(image, "//", 2) == 0 ? CUDA_ERROR_UNSUPPORTED_PTX_VERSION : load_module(module, image);
}

START_TEST(a_driver_older_than_nvrtc_gets_the_cubin)
{
    kiln_context *fresh = OPEN(0);
    load_module = fresh->cu.ModuleLoadData;
    fresh->cu.ModuleLoadData = refuse_ptx;
    OK(square_some(fresh, 1));
    kiln_close(fresh);
}
END_TEST

static nvrtcResult lack_builtins(nvrtcProgram program, int count, const char *const *options)
{
    (void)program, (void)count, (void)options;
    return NVRTC_ERROR_BUILTIN_OPERATION_FAILURE;
}

START_TEST(a_missing_or_broken_compiler_is_named)
{
    kiln_context *fresh = OPEN(.no_disk_cache = 1);
    OK(kiln__jit_load_nvrtc(fresh->jit));
    fresh->jit->nvrtc.CompileProgram = lack_builtins;
    FAILS(square_some(fresh, 1), KILN_ERR_NO_COMPILER, "cannot open libnvrtc-builtins.so.");
    kiln_close(fresh);
    ck_assert_int_eq(RUN("KILN_NVRTC=/missing/libnvrtc.so", built("kiln"), "ptx", "mul"), 1);
    EXPECT_OUTPUT("cannot use NVRTC at /missing/libnvrtc.so");
    ck_assert_int_eq(RUN(setting("KILN_NVRTC", built("libkiln.so")), built("kiln"), "ptx", "mul"), 1);
    EXPECT_OUTPUT("has no nvrtcVersion; set KILN_NVRTC");
}
END_TEST

static void on_interrupt(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
}

START_TEST(a_compile_leaves_signal_handlers_as_they_were)
{
    struct sigaction before, after;
    sigaction(SIGINT, &(struct sigaction){.sa_sigaction = on_interrupt, .sa_flags = SA_SIGINFO}, &before);
    square_with(scratch_path("cache"));
    sigaction(SIGINT, &before, &after);
    ck_assert(after.sa_sigaction == on_interrupt && (after.sa_flags & (SA_SIGINFO | SA_RESTART)) == SA_SIGINFO);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD(a_second_process_does_not_even_load_nvrtc);
    ADD(an_entry_is_readable_and_counted);
    ADD_TIMES(a_damaged_entry_is_compiled_again_and_replaced, 3);
    ADD(sixteen_processes_share_an_empty_cache);
    ADD(a_killed_writers_draft_is_removed_and_a_live_ones_kept);
    ADD(a_write_that_finds_no_room_leaves_nothing);
    ADD(the_least_recently_used_of_500_go);
    ADD_TIMES(a_write_seldom_lists_a_large_cache, 2);
    ADD(a_large_cache_notices_files_that_others_add);
    ADD(a_cache_that_cannot_be_used_costs_only_a_compile);
    ADD(whatever_reaches_the_compiler_is_in_the_key);
    ADD(named_kernels_are_ready_before_their_first_call);
    ADD_ROWS(a_gpu_newer_than_nvrtc_gets_the_best_older_target, targets);
    ADD(a_gpu_that_nvrtc_13_has_dropped_gets_12);
    ADD(a_driver_older_than_nvrtc_gets_the_cubin);
    ADD(a_missing_or_broken_compiler_is_named);
    ADD(a_compile_leaves_signal_handlers_as_they_were);
}
