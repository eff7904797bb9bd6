/* What every suite shares: its context, assertions, files and child processes. A suite is one program, and runs
 * unforked, since a forked test would have to start CUDA again. */
#pragma once

#include "base/error.h"
#include "base/text.h"

#include <check.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Each suite defines the first, and may define the second: what the program does when it is given arguments. */
void add_tests(TCase *tests);
int child_main(int argc, char **argv);
#define ADD(test) ADD_TIMES(test, 1)
#define ADD_ROWS(test, table) ADD_TIMES(test, KILN_COUNT_OF(table))
#define ADD_TIMES(test, times) add_share(tests, test, 0, times)
/* With TEST_PART=2/4 in the environment, it adds only the second of every four. */
void add_share(TCase *tests, const TTest *test, int first, int end);

/* Open while the tests run, on KILN_DEVICE, unless the suite defines shares_no_context to be true. */
extern kiln_context *ctx;
extern kiln_stream *s;
extern bool on_gpu;
bool shares_no_context(void);

/* Unlike ck_assert_msg, it costs nothing when it holds. */
#define EXPECT(holds, ...) ((holds) ? (void)0 : ck_abort_msg(__VA_ARGS__))
#define OK(call) EXPECT((call) == KILN_OK, "%s failed: %s", #call, kiln_last_error())
#define FAILS(call, status, words) expect_failure(call, status, words, __FILE__, __LINE__)
#define REFUSED(call, words) FAILS(call, KILN_ERR_ARG, words)
void expect_failure(kiln_status got, kiln_status status, const char *words, const char *file, int line);

#define SKIP_UNLESS(holds, why) \
    if (!(holds)) {             \
        note_skip(why);         \
        return;                 \
    }                           \
    (void)0
void note_skip(const char *why);
/* For work of gigabytes, which the simulator and racecheck would take hours over. */
bool runs_at_full_speed(void);

/* Seeded afresh for each test. */
void seed_random(uint64_t seed);
uint64_t random_bits(void);
int64_t random_below(int64_t n);

kiln_stats stats_of(kiln_context *context);
kiln_launch_info last_launch(void);
/* Kernels that the context has had to get, from wherever. */
uint64_t kernels_fetched(void);

/* A path in a folder that is empty at the start of each test. The last eight results stay valid. */
const char *scratch_path(const char *name);
/* A path in the build folder. */
const char *built(const char *name);
void write_file(const char *path, const void *data, size_t bytes);
void write_text(const char *path, const char *text);
/* It stays valid until the next call. */
const kiln__text *read_file(const char *path);
/* How many names in the folder have `part` in them; `*path`, if wanted, becomes one. */
int count_files(const char *folder, const char *part, char *path);

/* Leading words of the form NAME=VALUE set its environment, and NAME= unsets. "self" is this program. */
#define START(...) start_child((const char *const[]){__VA_ARGS__, NULL})
#define RUN(...) finish_child(START(__VA_ARGS__))
int start_child(const char *const *words);
/* Its exit code, or 128 plus the signal. `output` then has all that children wrote since the last one finished. */
int finish_child(int child);
extern char output[1 << 16];
#define EXPECT_OUTPUT(words) EXPECT(strstr(output, words), "the output lacks \"%s\":\n%.1500s", words, output)
#define RUNS(...) EXPECT(RUN(__VA_ARGS__) == 0, "%s failed:\n%.1500s", #__VA_ARGS__, output)
