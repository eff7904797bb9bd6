#include "jit/compile.h"

#include "base/list.h"
#include "base/parallel.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

static const char *const common_options[] = {"--modify-stack-limit=false", "--ptxas-options=-v"};

kiln__hash kiln__hash_common_options(kiln__hash before)
{
    for (int i = 0; i < KILN_COUNT_OF(common_options); i++)
        before = kiln__hash_more(before, common_options[i], strlen(common_options[i]));
    return before;
}

kiln__target kiln__choose_target(const int *archs, int count, int capability)
{
    int best = 0;
    for (int i = 0; i < count && archs[i] <= capability; i++) best = archs[i];
    return (kiln__target){best, best / 10 == capability / 10};
}

/* NVRTC borrows these signals while it compiles, and hands them back with their flags changed. */
static void guard_signals(bool entering)
{
    static const int borrowed[] = {SIGINT, SIGTERM, SIGXFSZ};
    static struct sigaction saved[KILN_COUNT_OF(borrowed)];
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static int compiling;
    pthread_mutex_lock(&lock);
    if (entering ? compiling++ == 0 : --compiling == 0)
        for (int i = 0; i < KILN_COUNT_OF(borrowed); i++)
            sigaction(borrowed[i], entering ? NULL : &saved[i], entering ? &saved[i] : NULL);
    pthread_mutex_unlock(&lock);
}

typedef struct {
    const kiln__nvrtc *nvrtc;
    kiln__entry *entry;
    nvrtcResult result;
} compile_job;

static nvrtcResult fetch(nvrtcProgram program, nvrtcResult (*size)(nvrtcProgram, size_t *),
                         nvrtcResult (*get)(nvrtcProgram, char *), bool is_text, kiln__text *part)
{
    size_t bytes = 0;
    nvrtcResult result = size(program, &bytes);
    if (result != NVRTC_SUCCESS) return result;
    char *space = kiln__text_extend(part, bytes);
    if (!space) return NVRTC_ERROR_OUT_OF_MEMORY;
    if (bytes) result = get(program, space);
    if (is_text && result == NVRTC_SUCCESS) part->length = strlen(part->data); /* a log may end in several NULs */
    return result;
}

typedef KILN_LIST_OF(const char *) string_list;

/* Ends the span, which lies in writable memory, with a NUL. */
static const char *terminate(kiln__span span)
{
    ((char *)span.data)[span.length] = '\0';
    return span.data;
}

static nvrtcResult build(const compile_job *job, nvrtcProgram program, const string_list *options)
{
    const kiln__nvrtc *nvrtc = job->nvrtc;
    kiln__text *part = job->entry->part;
    const char *name = kiln__part_text(job->entry, PART_NAME);
    nvrtcResult result = nvrtc->AddNameExpression(program, name);
    if (result != NVRTC_SUCCESS) return result;
    guard_signals(true);
    result = nvrtc->CompileProgram(program, options->count, options->item);
    guard_signals(false);
    const nvrtcResult logged = fetch(program, nvrtc->GetProgramLogSize, nvrtc->GetProgramLog, true, &part[PART_LOG]);

    const char *symbol = NULL;
    if (result == NVRTC_SUCCESS) result = logged;
    if (result == NVRTC_SUCCESS) result = fetch(program, nvrtc->GetPTXSize, nvrtc->GetPTX, true, &part[PART_PTX]);
    if (result == NVRTC_SUCCESS)
        result = fetch(program, nvrtc->GetCUBINSize, nvrtc->GetCUBIN, false, &part[PART_CUBIN]);
    if (result == NVRTC_SUCCESS) result = nvrtc->GetLoweredName(program, name, &symbol);
    if (result == NVRTC_SUCCESS) kiln__text_format(&part[PART_SYMBOL], "%s", symbol);
    return result;
}

/* Splits `lines` in place. */
static void list_options(const compile_job *job, kiln__text *lines, string_list *options)
{
    kiln__text_format(lines, "-arch=%s\n%s", kiln__part_text(job->entry, PART_TARGET),
                      kiln__part_text(job->entry, PART_OPTIONS));
    for (int i = 0; i < KILN_COUNT_OF(common_options); i++) KILN_APPEND(options, common_options[i]);
    const int version = job->nvrtc->major * 100 + job->nvrtc->minor;
    /* From 12.9 on, NVRTC's own cache would call cuInit, after which the process cannot fork. */
    if (version >= 1209) KILN_APPEND(options, "--no-cache");
    /* Only a user's kernel could want textures or the device runtime, and leaving them out saves time (bench:
     * cold-compile). */
    if (version >= 1204 && !kiln__is_user_kernel(job->entry)) KILN_APPEND(options, "--minimal");
    char *rest = lines->data;
    for (const char *line = strsep(&rest, "\n"); line; line = strsep(&rest, "\n"))
        if (*line) KILN_APPEND(options, line);
}

static void *run_job(void *argument)
{
    compile_job *job = argument;
    kiln__text files = {0}, lines = {0};
    string_list names = {0}, texts = {0}, options = {0};
    list_options(job, &lines, &options);
    kiln__text_add(&files, job->entry->part[PART_SOURCE].data, job->entry->part[PART_SOURCE].length);
    for (kiln__span rest = kiln__span_of(&files), name, body; kiln__next_section(&rest, &name, &body);) {
        KILN_APPEND(&names, terminate(name));
        KILN_APPEND(&texts, terminate(body));
    }

    nvrtcProgram program = NULL;
    job->result = names.count ? NVRTC_SUCCESS : NVRTC_ERROR_INVALID_INPUT;
    if (files.failed || lines.failed || names.failed || texts.failed || options.failed)
        job->result = NVRTC_ERROR_OUT_OF_MEMORY;
    if (job->result == NVRTC_SUCCESS)
        job->result = job->nvrtc->CreateProgram(&program, texts.item[0], names.item[0], names.count - 1, texts.item + 1,
                                                names.item + 1);
    if (job->result == NVRTC_SUCCESS) {
        job->result = build(job, program, &options);
        job->nvrtc->DestroyProgram(&program);
    }
    kiln__text_free(&files);
    kiln__text_free(&lines);
    KILN_FREE_LIST(&names);
    KILN_FREE_LIST(&texts);
    KILN_FREE_LIST(&options);
    return NULL;
}

static kiln_status explain(const compile_job *job)
{
    const kiln__entry *entry = job->entry;
    KILN_TRY(kiln__entry_status(entry));
    switch (job->result) {
    case NVRTC_SUCCESS: return KILN_OK;
    case NVRTC_ERROR_OUT_OF_MEMORY: return KILN_NO_HOST_MEMORY();
    case NVRTC_ERROR_BUILTIN_OPERATION_FAILURE:
        return KILN_FAIL(KILN_ERR_NO_COMPILER,
                         "NVRTC cannot open libnvrtc-builtins.so.%d.%d; put that file beside libnvrtc.so.%d",
                         job->nvrtc->major, job->nvrtc->minor, job->nvrtc->major);
    default:
        return KILN_FAIL(KILN_ERR_COMPILE, "%s did not compile for %s (%s):\n%s", kiln__part_text(entry, PART_NAME),
                         kiln__part_text(entry, PART_TARGET), job->nvrtc->GetErrorString(job->result),
                         kiln__part_text(entry, PART_LOG));
    }
}

kiln_status kiln__compile(const kiln__nvrtc *nvrtc, int capability, kiln__entry *entry)
{
    const kiln__target target = kiln__choose_target(nvrtc->archs, nvrtc->arch_count, capability);
    if (!target.arch)
        return KILN_FAIL(KILN_ERR_NO_COMPILER, "NVRTC %d.%d compiles for sm_%d and later, not for sm_%d%s",
                         nvrtc->major, nvrtc->minor, nvrtc->archs[0], capability,
                         nvrtc->major > 12 ? "; set KILN_NVRTC to an NVRTC 12" : "");
    kiln__text_format(&entry->part[PART_TARGET], "%s_%d", target.cubin ? "sm" : "compute", target.arch);
    kiln__text_format(&entry->part[PART_COMPILER], "NVRTC %d.%d", nvrtc->major, nvrtc->minor);

    compile_job job = {nvrtc, entry, NVRTC_SUCCESS};
    KILN_TRY(explain(&job));
    pthread_t thread; /* NVRTC overflows small stacks, and the caller's is unknown */
    if (!kiln__thread_start(&thread, run_job, &job))
        return KILN_FAIL(KILN_ERR_NOMEM, "cannot start a thread to compile on; check the limits on threads and memory");
    pthread_join(thread, NULL);
    return explain(&job);
}
