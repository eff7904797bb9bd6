#include "jit/compile.h"

#include "base/list.h"
#include "base/parallel.h"
#include "cuda/library.h"
#include "cuda/toolkit.h"
#include "jit/arch.h"
#include "jit/diagnosis.h"
#include "jit/search.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

static const char *const common_options[] = {"--modify-stack-limit=false", "--ptxas-options=-v"};

kiln__hash kiln__hash_surroundings(const char *toolkit)
{
    kiln__hash hash = kiln__hash_toolkit((kiln__hash){0, 0}, toolkit);
    for (int i = 0; i < KILN_COUNT_OF(common_options); i++)
        hash = kiln__hash_more(hash, common_options[i], strlen(common_options[i]));
    for (const kiln_header *header = kiln__standard_headers; header->name; header++)
        hash = kiln__hash_more(hash, header->text, strlen(header->text));
    return hash;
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
    const char *toolkit;
    kiln__entry *entry;
    kiln__text added_options; /* a line each: those that an earlier try turned out to need */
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

/* What NVRTC is given. The lists point into the texts. */
typedef struct {
    kiln__text name_text, option_text, file_text;
    string_list names, options, file_names, files;
} compile_input;

static nvrtcResult build(const compile_job *job, nvrtcProgram program, const compile_input *input)
{
    const kiln__nvrtc *nvrtc = job->nvrtc;
    kiln__text *part = job->entry->part;
    nvrtcResult result = NVRTC_SUCCESS;
    for (int i = 0; i < input->names.count && result == NVRTC_SUCCESS; i++)
        result = nvrtc->AddNameExpression(program, input->names.item[i]);
    if (result != NVRTC_SUCCESS) return result;
    guard_signals(true);
    result = nvrtc->CompileProgram(program, input->options.count, input->options.item);
    guard_signals(false);
    kiln__text_free(&part[PART_LOG]);
    const nvrtcResult logged = fetch(program, nvrtc->GetProgramLogSize, nvrtc->GetProgramLog, true, &part[PART_LOG]);

    if (result == NVRTC_SUCCESS) result = logged;
    if (result == NVRTC_SUCCESS) result = fetch(program, nvrtc->GetPTXSize, nvrtc->GetPTX, true, &part[PART_PTX]);
    if (result == NVRTC_SUCCESS)
        result = fetch(program, nvrtc->GetCUBINSize, nvrtc->GetCUBIN, false, &part[PART_CUBIN]);
    for (int i = 0; i < input->names.count && result == NVRTC_SUCCESS; i++) {
        const char *symbol = NULL;
        result = nvrtc->GetLoweredName(program, input->names.item[i], &symbol);
        if (result == NVRTC_SUCCESS)
            kiln__text_format(&part[PART_SYMBOL], "%s%s", i ? KILN_NAME_SEPARATOR : "", symbol);
    }
    return result;
}

static void list_names(const compile_job *job, compile_input *input)
{
    kiln__text_format(&input->name_text, "%s", kiln__part_text(job->entry, PART_NAME));
    for (char *rest = input->name_text.data; rest && !input->names.failed;)
        KILN_APPEND(&input->names, kiln__take_name(&rest));
}

static void list_options(const compile_job *job, compile_input *input)
{
    string_list *options = &input->options;
    kiln__text *lines = &input->option_text;
    kiln__text_format(lines, "-arch=%s\n", kiln__part_text(job->entry, PART_TARGET));
    if (*job->toolkit) kiln__text_format(lines, "-I%s\n-I%s" KILN_CCCL_FOLDER "\n", job->toolkit, job->toolkit);
    const kiln__span folders = kiln__searched_folders(job->entry);
    kiln__text_add(lines, folders.data, folders.length);
    kiln__text_format(lines, "%s%s", kiln__part_text(job->entry, PART_OPTIONS), kiln__string(&job->added_options));
    for (int i = 0; i < KILN_COUNT_OF(common_options); i++) KILN_APPEND(options, common_options[i]);
    const int version = job->nvrtc->major * 100 + job->nvrtc->minor;
    /* From 12.9 on, NVRTC's own cache would call cuInit, after which the process cannot fork. */
    if (version >= 1209) KILN_APPEND(options, "--no-cache");
    /* Only a user's kernel could want textures or the device runtime, and leaving them out saves time (bench:
     * cold-compile). */
    if (version >= 1204 && !kiln__is_user_kernel(job->entry)) KILN_APPEND(options, "--minimal");
    char *rest = lines->data;
    kiln__arch asked; /* the target has taken the user's into account */
    for (const char *line = strsep(&rest, "\n"); line; line = strsep(&rest, "\n"))
        if (*line && (line == lines->data || !kiln__parse_arch_option(line, &asked))) KILN_APPEND(options, line);
}

/* The source's files, and the standard headers that it has none in place of. */
static void list_files(const compile_job *job, compile_input *input)
{
    kiln__text_add(&input->file_text, job->entry->part[PART_SOURCE].data, job->entry->part[PART_SOURCE].length);
    for (kiln__span rest = kiln__span_of(&input->file_text), name, body; kiln__next_section(&rest, &name, &body);) {
        KILN_APPEND(&input->file_names, terminate(name));
        KILN_APPEND(&input->files, terminate(body));
    }
    const int count = input->file_names.count;
    for (const kiln_header *header = kiln__standard_headers; header->name && count; header++) {
        int i = 0;
        while (i < count && strcmp(input->file_names.item[i], header->name) != 0) i++;
        if (i < count) continue;
        KILN_APPEND(&input->file_names, header->name);
        KILN_APPEND(&input->files, header->text);
    }
}

static nvrtcResult try_once(const compile_job *job)
{
    compile_input input = {0};
    list_names(job, &input);
    list_options(job, &input);
    list_files(job, &input);
    kiln__text *const texts[] = {&input.name_text, &input.option_text, &input.file_text};
    string_list *const lists[] = {&input.names, &input.options, &input.file_names, &input.files};
    nvrtcResult result = input.files.count ? NVRTC_SUCCESS : NVRTC_ERROR_INVALID_INPUT;
    for (int i = 0; i < KILN_COUNT_OF(texts); i++)
        if (texts[i]->failed) result = NVRTC_ERROR_OUT_OF_MEMORY;
    for (int i = 0; i < KILN_COUNT_OF(lists); i++)
        if (lists[i]->failed) result = NVRTC_ERROR_OUT_OF_MEMORY;

    nvrtcProgram program = NULL;
    if (result == NVRTC_SUCCESS)
        result = job->nvrtc->CreateProgram(&program, input.files.item[0], input.file_names.item[0],
                                           input.files.count - 1, input.files.item + 1, input.file_names.item + 1);
    if (result == NVRTC_SUCCESS) {
        result = build(job, program, &input);
        job->nvrtc->DestroyProgram(&program);
    }
    for (int i = 0; i < KILN_COUNT_OF(texts); i++) kiln__text_free(texts[i]);
    for (int i = 0; i < KILN_COUNT_OF(lists); i++) KILN_FREE_LIST(lists[i]);
    return result;
}

/* Tries for as long as each failure tells of an option that would help. */
static void try_with(compile_job *job, const char *options)
{
    kiln__text_format(&job->added_options, "%s", options);
    do job->result = try_once(job);
    while (job->result == NVRTC_ERROR_COMPILATION &&
           kiln__add_lacking_options(kiln__part_text(job->entry, PART_LOG), &job->added_options));
    if (job->added_options.failed) job->result = NVRTC_ERROR_OUT_OF_MEMORY;
    kiln__text_free(&job->added_options);
}

static void *run_job(void *argument)
{
    compile_job *job = argument;
    try_with(job, "");
    if (job->result == NVRTC_ERROR_COMPILATION && !kiln__is_user_kernel(job->entry) &&
        strstr(kiln__part_text(job->entry, PART_SOURCE), KILN_FALLBACK))
        try_with(job, "-D" KILN_FALLBACK "\n");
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
    default: break;
    }
    const char *log = kiln__part_text(entry, PART_LOG);
    const char *advice = kiln__entry_arch(entry) == KILN_SIM_CAPABILITY
                             ? kiln__simulator_advice(log)
                             : kiln__advice(log, job->toolkit, job->nvrtc->major);
    return KILN_FAIL(KILN_ERR_COMPILE, "%s did not compile for %s (%s):\n%s%s", kiln__part_text(entry, PART_NAME),
                     kiln__part_text(entry, PART_TARGET), job->nvrtc->GetErrorString(job->result), advice, log);
}

/* That of the first of the user's targets that suits the GPU, or 0. */
static char asked_suffix(const char *options, int capability)
{
    kiln__arch asked;
    for (const char *line = options; *line; line += strcspn(line, "\n"), line += *line == '\n')
        if (kiln__parse_arch_option(line, &asked) && kiln__arch_suits(asked, capability)) return asked.suffix;
    return 0;
}

kiln_status kiln__compile(const kiln__nvrtc *nvrtc, const char *toolkit, int capability, kiln__entry *entry)
{
    const kiln__target target = kiln__choose_target(nvrtc->archs, nvrtc->arch_count, capability);
    if (!target.arch)
        return KILN_FAIL(KILN_ERR_NO_COMPILER, "NVRTC %d.%d compiles for sm_%d and later, not for sm_%d%s",
                         nvrtc->major, nvrtc->minor, nvrtc->archs[0], capability,
                         nvrtc->major > 12 ? "; set KILN_NVRTC to an NVRTC 12" : "");
    const char suffix[] = {asked_suffix(kiln__part_text(entry, PART_OPTIONS), capability), '\0'};
    if (*suffix && !kiln__arch_suits((kiln__arch){target.arch, *suffix}, capability))
        return KILN_FAIL(KILN_ERR_NO_COMPILER, "NVRTC %d.%d has no sm_%d%s; set KILN_NVRTC to a later one",
                         nvrtc->major, nvrtc->minor, capability, suffix);
    kiln__text_format(&entry->part[PART_TARGET], "%s_%d%s", target.cubin ? "sm" : "compute", target.arch, suffix);
    kiln__text_format(&entry->part[PART_COMPILER], "NVRTC %d.%d", nvrtc->major, nvrtc->minor);

    compile_job job = {nvrtc, toolkit, entry, .result = NVRTC_SUCCESS};
    KILN_TRY(explain(&job));
    pthread_t thread; /* NVRTC overflows small stacks, and the caller's is unknown */
    if (!kiln__thread_start(&thread, run_job, &job))
        return KILN_FAIL(KILN_ERR_NOMEM, "cannot start a thread to compile on; check the limits on threads and memory");
    pthread_join(thread, NULL);
    return explain(&job);
}
