#include "support.h"

#include "base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

kiln_context *ctx;
kiln_stream *s;
bool on_gpu;
char output[1 << 16];

static char self[PATH_MAX], scratch[PATH_MAX - 256];
static int skipped;
static long my_part = 1, parts = 1;
static uint64_t random_state;
static kiln__text file_text;

__attribute__((weak)) int child_main(int argc, char **argv)
{
    (void)argc;
    fprintf(stderr, "%s takes no arguments\n", argv[0]);
    return 2;
}

__attribute__((weak)) bool shares_no_context(void)
{
    return false;
}

void add_share(TCase *tests, const TTest *test, int first, int end)
{
    static long turn;
    for (int i = first; i < end; i++)
        if (turn++ % parts == my_part - 1) tcase_add_loop_test(tests, test, i, i + 1);
}

void expect_failure(kiln_status got, kiln_status status, const char *words, const char *file, int line)
{
    EXPECT(got == status && strstr(kiln_last_error(), words), "%s:%d: wanted %s with \"%s\", but got %s: %.1500s", file,
           line, kiln_status_name(status), words, kiln_status_name(got), got == KILN_OK ? "" : kiln_last_error());
}

bool runs_at_full_speed(void)
{
    const char *wrapper = getenv("TEST_WRAPPER");
    return on_gpu && !(wrapper && strstr(wrapper, "racecheck"));
}

void note_skip(const char *why)
{
    printf("SKIPPED %s: %s\n", tcase_name(), why);
    skipped++;
}

void seed_random(uint64_t seed)
{
    random_state = seed;
}

uint64_t random_bits(void)
{
    uint64_t z = random_state += 0x9E3779B97F4A7C15;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
    z = (z ^ z >> 27) * 0x94D049BB133111EB;
    return z ^ z >> 31;
}

int64_t random_below(int64_t n)
{
    return (int64_t)(random_bits() % (uint64_t)n);
}

kiln_stats stats_of(kiln_context *context)
{
    kiln_stats stats = {0};
    OK(kiln_get_stats(context, &stats));
    return stats;
}

kiln_launch_info last_launch(void)
{
    kiln_launch_info info = {0};
    OK(kiln_get_last_launch(s, &info));
    return info;
}

uint64_t kernels_fetched(void)
{
    const kiln_stats stats = stats_of(ctx);
    return stats.misses + stats.disk_hits;
}

static char *next_path(void)
{
    static char paths[8][PATH_MAX];
    static unsigned turn;
    return paths[turn++ % 8];
}

const char *scratch_path(const char *name)
{
    char *path = next_path();
    snprintf(path, PATH_MAX, "%s/%.200s", scratch, name);
    return path;
}

const char *built(const char *name)
{
    char *path = next_path();
    snprintf(path, PATH_MAX, "%.*s/../%s", (int)(strrchr(self, '/') - self), self, name);
    return path;
}

void write_file(const char *path, const void *data, size_t bytes)
{
    kiln__make_parents(path);
    FILE *file = fopen(path, "wb");
    EXPECT(file && fwrite(data, 1, bytes, file) == bytes && fclose(file) == 0, "cannot write %s", path);
}

void write_text(const char *path, const char *text)
{
    write_file(path, text, strlen(text));
}

const kiln__text *read_file(const char *path)
{
    kiln__text_free(&file_text);
    EXPECT(kiln__read_file(&file_text, path, SIZE_MAX), "cannot read %s", path);
    return &file_text;
}

int count_files(const char *folder, const char *part, char *path)
{
    DIR *listing = opendir(folder);
    if (!listing) return 0;
    int count = 0;
    for (const struct dirent *file = readdir(listing); file; file = readdir(listing)) {
        if (*file->d_name == '.' || !strstr(file->d_name, part)) continue;
        if (path) snprintf(path, PATH_MAX, "%s/%s", folder, file->d_name);
        count++;
    }
    closedir(listing);
    return count;
}

static bool is_overridden(const char *variable, const char *const *settings, int count)
{
    for (int i = 0; i < count; i++)
        if (strncmp(variable, settings[i], strcspn(settings[i], "=") + 1) == 0) return true;
    return false;
}

int start_child(const char *const *words)
{
    const char *environment[1024] = {0}, *arguments[64] = {0};
    int settings = 0, used = 0;
    for (; strchr(words[settings], '=') && *words[settings] != '/'; settings++)
        if (strchr(words[settings], '=')[1]) environment[used++] = words[settings];
    for (char **variable = environ; *variable && used < KILN_COUNT_OF(environment) - 1; variable++)
        if (!is_overridden(*variable, words, settings)) environment[used++] = *variable;
    for (int i = 0; words[settings + i]; i++)
        arguments[i] = strcmp(words[settings + i], "self") == 0 ? self : words[settings + i];

    char log[PATH_MAX];
    snprintf(log, sizeof log, "%s/.output", scratch);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log, O_WRONLY | O_CREAT | O_APPEND, 0600);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    pid_t child = 0;
    const int error = arguments[0] ? posix_spawnp(&child, arguments[0], &actions, NULL, (char *const *)arguments,
                                                  (char *const *)environment)
                                   : -1;
    posix_spawn_file_actions_destroy(&actions);
    EXPECT(error == 0, "cannot start %s", words[settings]);
    return child;
}

int finish_child(int child)
{
    int status = 0;
    waitpid(child, &status, 0);
    char log[PATH_MAX];
    snprintf(log, sizeof log, "%s/.output", scratch);
    snprintf(output, sizeof output, "%s", kiln__string(read_file(log)));
    EXPECT(truncate(log, 0) == 0, "cannot empty %s", log);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static int remove_one(const char *path, const struct stat *facts, int kind, struct FTW *place)
{
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

static void set_up(void)
{
    nftw(scratch, remove_one, 16, FTW_DEPTH | FTW_PHYS);
    mkdir(scratch, 0700);
    seed_random(1);
    if (s) kiln_set_launch_options(s, NULL);
}

int main(int argc, char **argv)
{
    if (!realpath("/proc/self/exe", self)) return 2;
    if (argc > 1) return child_main(argc, argv);
    const char *device = getenv("KILN_DEVICE");
    on_gpu = !device || strcmp(device, "sim") != 0;
    if (!shares_no_context() && kiln_open(NULL, &ctx) != KILN_OK) {
        puts(kiln_last_error());
        return 1;
    }
    s = kiln_default_stream(ctx);
    char *share = getenv("TEST_PART");
    if (share) my_part = strtol(share, &share, 10), parts = strtol(share + 1, NULL, 10);
    snprintf(scratch, sizeof scratch, "%.3000s.scratch%ld", self, my_part);

    check_set_max_msg_size(1 << 16);
    Suite *suite = suite_create(strrchr(self, '/') + 1);
    TCase *tests = tcase_create("all");
    tcase_add_checked_fixture(tests, set_up, NULL);
    add_tests(tests);
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    srunner_set_fork_status(runner, CK_NOFORK);
    srunner_run_all(runner, CK_NORMAL);
    const int failed = srunner_ntests_failed(runner);
    printf("counts: %d %d %d\n", srunner_ntests_run(runner) - failed - skipped, failed, skipped);
    srunner_free(runner);
    kiln_close(ctx);
    kiln__text_free(&file_text);
    nftw(scratch, remove_one, 16, FTW_DEPTH | FTW_PHYS);
    return failed != 0;
}
