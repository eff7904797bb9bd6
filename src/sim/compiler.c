/* NVRTC's calls, served by the host's C++ compiler. */
#include "cuda/library.h"
#include "jit/diagnosis.h"
#include "sim/folder.h"
#include "sim/image.h"
#include "sim/program_files.h"
#include "sim/rewrite.h"
#include "sim/sim.h"
#include "sim/unsupported.h"

#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#pragma GCC visibility push(default)
#include <nvrtc.h>
#pragma GCC visibility pop

enum { MAX_OPTIONS = 512 };
#define NO_PTX "// The simulator runs the source itself, and has no PTX. `kiln ptx` shows a GPU's.\n"
#define PTX_WITH_WAIT NO_PTX "// That has a griddepcontrol.wait.\n"

typedef struct {
    char *expression, symbol[32];
} name_expression;

struct _nvrtcProgram { /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): NVRTC's name for it */
    sim_files files;
    char *main_text, *log, *image;
    size_t log_bytes, image_bytes;
    const char *ptx;
    name_expression *names;
    int name_count;
};

nvrtcResult nvrtcCreateProgram(nvrtcProgram *program, const char *source, const char *name, int header_count,
                               const char *const *headers, const char *const *header_names)
{
    nvrtcProgram made = *program = calloc(1, sizeof *made);
    if (!made) return NVRTC_ERROR_OUT_OF_MEMORY;
    made->ptx = NO_PTX;
    made->main_text = strdup(source);
    if (made->main_text && sim_write_program(&made->files, source, name, header_count, headers, header_names))
        return NVRTC_SUCCESS;
    nvrtcDestroyProgram(program);
    return NVRTC_ERROR_PROGRAM_CREATION_FAILURE;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *program)
{
    nvrtcProgram p = *program;
    sim_remove_folder(p->files.folder);
    for (int i = 0; i < p->name_count; i++) free(p->names[i].expression);
    void *const owned[] = {p->main_text, p->names, p->log, p->image, p};
    for (int i = 0; i < KILN_COUNT_OF(owned); i++) free(owned[i]);
    *program = NULL;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcAddNameExpression(nvrtcProgram program, const char *const name)
{
    name_expression *names = realloc(program->names, (size_t)(program->name_count + 1) * sizeof *names);
    if (!names) return NVRTC_ERROR_OUT_OF_MEMORY;
    program->names = names;
    name_expression *added = &names[program->name_count];
    snprintf(added->symbol, sizeof added->symbol, SIM_NAME_PREFIX "%d", program->name_count++);
    added->expression = strdup(name);
    return added->expression ? NVRTC_SUCCESS : NVRTC_ERROR_OUT_OF_MEMORY;
}

/* Puts a line at the head of the log, where no limit on a message's length cuts it off. */
static nvrtcResult complain(nvrtcProgram program, nvrtcResult result, const char *format, const char *subject)
{
    size_t bytes;
    char *rest = sim_read_file(program->files.folder, "log", 0, &bytes);
    FILE *log = rest ? sim_open_file(program->files.folder, "log", "we") : NULL;
    if (log) fprintf(log, format, subject), fputs(rest, log), fclose(log);
    free(rest);
    return result;
}

static bool log_has(nvrtcProgram program, const char *words)
{
    size_t bytes;
    char *log = sim_read_file(program->files.folder, "log", 0, &bytes);
    const bool found = log && strstr(log, words);
    free(log);
    return found;
}

static nvrtcResult run_compiler(nvrtcProgram program, const char *const *arguments)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addchdir_np(&actions, program->files.folder);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "log", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    pid_t child;
    const int error = posix_spawnp(&child, arguments[0], &actions, &attributes, (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    if (error)
        return complain(program, NVRTC_ERROR_COMPILATION,
                        "the simulator cannot run %s; install g++, or set KILN_SIM_CXX\n", arguments[0]);
    int status = 0; /* if the program ignores SIGCHLD there is none, and the output tells */
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
    return status == 0 ? NVRTC_SUCCESS : NVRTC_ERROR_COMPILATION;
}

static bool starts_with_any(const char *option, const char *prefixes)
{
    option += strspn(option, "-");
    for (const char *at = prefixes; *at; at += strcspn(at, " ") + 1)
        if (strncmp(option, at, strcspn(at, " ")) == 0) return true;
    return false;
}

/* One compile's command line, but for the files. */
typedef struct {
    const char *argument[MAX_OPTIONS + 48];
    int count;
    const char *first_headers[8]; /* from --pre-include */
    int first_header_count;
    bool checks_accesses, has_rare_functions, has_host_library;
} command;

static void add_arguments(command *c, const char *const *arguments)
{
    while (*arguments) c->argument[c->count++] = *arguments++;
}
#define ADD_ARGUMENTS(c, ...) add_arguments(c, (const char *const[]){__VA_ARGS__, NULL})

static bool write_entry(nvrtcProgram program, const command *c)
{
    FILE *entry = sim_open_file(program->files.folder, "entry.cc", "we");
    if (!entry) return false;
    fputs("#include \"" SIM_HEADER_FOLDER "/builtins.cuh\"\n", entry);
    if (c->checks_accesses) fputs("#include \"" SIM_HEADER_FOLDER "/checked_access.cuh\"\n", entry);
    if (c->has_rare_functions) {
        fprintf(entry, "enum { sim_rn = %d, sim_rz = %d, sim_ru = %d, sim_rd = %d };\n", FE_TONEAREST, FE_TOWARDZERO,
                FE_UPWARD, FE_DOWNWARD);
        static const char *const kinds[] = {"intrinsics", "math", "builtins"};
        for (int i = 0; i < KILN_COUNT_OF(kinds); i++)
            fprintf(entry, "#include \"" SIM_HEADER_FOLDER "/rare_%s.cuh\"\n", kinds[i]);
    }
    for (int i = 0; i < c->first_header_count; i++) fprintf(entry, "#include <%s>\n", c->first_headers[i]);
    fprintf(entry, "#include <%s>\nsim_module_state kiln_sim;\n", program->files.main);
    for (const name_expression *name = program->names; name < program->names + program->name_count; name++)
        fprintf(entry,
                "extern \"C\" __attribute__((visibility(\"default\"))) sim_name %s;\n"
                "#line 1 \"name\"\nsim_name %s = sim_entry<(%s)>::name(%d);\n",
                name->symbol, name->symbol, name->expression, sim_launch_bound(program->main_text, name->expression));
    return fclose(entry) == 0;
}

/* Macros may make a declaration of shared memory, and then it can be rewritten only once they are expanded. */
static nvrtcResult expand_macros(nvrtcProgram program, command c)
{
    ADD_ARGUMENTS(&c, "-E", "-oexpanded.cc", "entry.cc");
    const nvrtcResult result = run_compiler(program, c.argument);
    if (result != NVRTC_SUCCESS) return result;
    size_t bytes;
    char *text = sim_read_file(program->files.folder, "expanded.cc", 0, &bytes);
    const bool written = text && sim_write_source(program->files.folder, "entry.cc", text);
    free(text);
    return written ? NVRTC_SUCCESS : NVRTC_ERROR_INTERNAL_ERROR;
}

static nvrtcResult compile_entry(nvrtcProgram program, command c)
{
    if (!write_entry(program, &c)) return NVRTC_ERROR_INTERNAL_ERROR;
    if (!c.has_host_library) ADD_ARGUMENTS(&c, "-nostdinc");
    const nvrtcResult result = c.has_rare_functions ? expand_macros(program, c) : NVRTC_SUCCESS;
    if (c.checks_accesses) ADD_ARGUMENTS(&c, "-fsanitize=thread", "-Wl,--wrap=memcpy,--wrap=memset");
    ADD_ARGUMENTS(&c, "-D__shared__=static", "-Wl,-z,defs", "-okernel.so", "entry.cc", "-lm", "-lc", "-lgcc");
    return result == NVRTC_SUCCESS ? run_compiler(program, c.argument) : result;
}

static nvrtcResult take_option(nvrtcProgram program, command *c, const char *option)
{
    static const char first[] = "--pre-include=";
    if (strcmp(option, "--minimal") == 0) /* kiln's own kernels, which the checks would only slow down */
        c->checks_accesses = false;
    else if (strncmp(option, first, strlen(first)) == 0 && c->first_header_count < KILN_COUNT_OF(c->first_headers))
        c->first_headers[c->first_header_count++] = option + strlen(first);
    else if (c->count < MAX_OPTIONS && starts_with_any(option, "D U I std= define-macro= undefine-macro= "))
        ADD_ARGUMENTS(c, option);
    else if (!starts_with_any(option,
                              "arch modify-stack ptxas Xptxas no-cache use_fast_math fmad ftz prec- lineinfo "
                              "generate-line maxrregcount default-device device-as-default extra-device restrict "
                              "minimal diag- w disable-warnings G device-debug dopt device-int128 "))
        return complain(program, NVRTC_ERROR_INVALID_OPTION, "the simulator does not know the option %s\n", option);
    return NVRTC_SUCCESS;
}

static nvrtcResult name_what_cannot_run(nvrtcProgram program)
{
    size_t bytes;
    char feature[64], *log = sim_read_file(program->files.folder, "log", 0, &bytes);
    const bool found = log && sim_find_unsupported(log, feature, sizeof feature);
    free(log);
    if (!found) return NVRTC_ERROR_COMPILATION;
    return complain(program, NVRTC_ERROR_COMPILATION,
                    KILN_SIM_REFUSAL "%s. Put that under #ifdef __CUDA_ARCH__, or use a GPU.\n", feature);
}

static nvrtcResult compile(nvrtcProgram program, int count, const char *const *options)
{
    const char *compiler = getenv("KILN_SIM_CXX");
    command c = {.checks_accesses = true};
    ADD_ARGUMENTS(&c, compiler && *compiler ? compiler : "c++", "-std=c++17", "-O0", "-w", "-pipe", "-shared", "-fPIC",
                  "-nostdlib", "-fvisibility=hidden", "-fno-exceptions", "-fno-asynchronous-unwind-tables",
                  "-fno-stack-protector", "-fno-threadsafe-statics", "-fsigned-char", "-fwrapv", "-ffp-contract=off",
                  "-fsanitize=alignment", "-fsanitize-undefined-trap-on-error", "-I", program->files.sources, "-I",
                  SIM_HEADER_FOLDER);
    nvrtcResult result = NVRTC_SUCCESS;
    for (int i = 0; i < count && result == NVRTC_SUCCESS; i++) result = take_option(program, &c, options[i]);
    if (result == NVRTC_SUCCESS) result = compile_entry(program, c);
    if (result != NVRTC_ERROR_COMPILATION) return result;

    /* What is rarely used would double the time of every compile, so only a second try has it. */
    if (!sim_write_forwarding_headers(&program->files)) return NVRTC_ERROR_INTERNAL_ERROR;
    c.has_rare_functions = true;
    do {
        c.has_host_library = c.has_host_library || log_has(program, "cuda/std/");
        result = compile_entry(program, c);
    } while (result == NVRTC_ERROR_COMPILATION && !c.has_host_library && log_has(program, "cuda/std/"));
    return result == NVRTC_ERROR_COMPILATION ? name_what_cannot_run(program) : result;
}

typedef struct {
    size_t shared_bytes;
    bool waits;
} library_facts;

static void note_symbol(void *user, const sim_symbol *symbol)
{
    library_facts *facts = user;
    if (symbol->is_shared) facts->shared_bytes += symbol->bytes;
    facts->waits |= strstr(symbol->name, "wait_for_previous_kernel") != NULL;
}

static nvrtcResult collect(nvrtcProgram program)
{
    program->image = sim_read_file(program->files.folder, "kernel.so", sizeof(sim_image), &program->image_bytes);
    if (!program->image) return NVRTC_ERROR_OUT_OF_MEMORY;
    const sim_image header = {SIM_IMAGE_MAGIC, program->image_bytes - sizeof header};
    if (header.library_bytes == 0) return NVRTC_ERROR_COMPILATION;
    memcpy(program->image, &header, sizeof header);
    library_facts facts = {0};
    sim_visit_symbols(program->image + sizeof header, note_symbol, &facts);
    if (facts.waits) program->ptx = PTX_WITH_WAIT;
    /* Of several kernels, each one's share is known only once the module is loaded. */
    if (program->name_count != 1 || facts.shared_bytes <= SIM_STATIC_SHARED_BYTES) return NVRTC_SUCCESS;
    return complain(program, NVRTC_ERROR_COMPILATION, "%s uses too much shared data (0xc000 max)\n",
                    program->names->expression);
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char *const *options)
{
    nvrtcResult result = compile(program, count, options);
    if (result == NVRTC_SUCCESS) result = collect(program);
    program->log = sim_read_file(program->files.folder, "log", 0, &program->log_bytes);
    return program->log ? result : NVRTC_ERROR_OUT_OF_MEMORY;
}

nvrtcResult nvrtcVersion(int *major, int *minor)
{
    *major = 13;
    *minor = 0;
    return NVRTC_SUCCESS;
}

const char *nvrtcGetErrorString(nvrtcResult result)
{
    return result == NVRTC_ERROR_PROGRAM_CREATION_FAILURE ? "the simulator cannot write to TMPDIR or /tmp"
                                                          : "on the simulator";
}

nvrtcResult nvrtcGetNumSupportedArchs(int *count)
{
    *count = 1;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetSupportedArchs(int *archs)
{
    *archs = KILN_SIM_CAPABILITY;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetLoweredName(nvrtcProgram program, const char *const name, const char **lowered)
{
    for (int i = 0; i < program->name_count; i++) {
        *lowered = program->names[i].symbol;
        if (strcmp(program->names[i].expression, name) == 0) return NVRTC_SUCCESS;
    }
    return NVRTC_ERROR_NAME_EXPRESSION_NOT_VALID;
}

#define OUTPUT(what, data, bytes)                                        \
    nvrtcResult nvrtcGet##what##Size(nvrtcProgram program, size_t *size) \
    {                                                                    \
        (void)program;                                                   \
        *size = (bytes);                                                 \
        return NVRTC_SUCCESS;                                            \
    }                                                                    \
    nvrtcResult nvrtcGet##what(nvrtcProgram program, char *to)           \
    {                                                                    \
        (void)program;                                                   \
        memcpy(to, (data), (bytes));                                     \
        return NVRTC_SUCCESS;                                            \
    }
OUTPUT(ProgramLog, program->log ? program->log : "", program->log_bytes + 1)
OUTPUT(PTX, program->ptx, strlen(program->ptx) + 1)
OUTPUT(CUBIN, program->image, program->image_bytes)
