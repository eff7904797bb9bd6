/* NVRTC's calls, served by the host's C++ compiler. A program has one name expression. */
#include "cuda/library.h"
#include "sim/folder.h"
#include "sim/image.h"
#include "sim/rewrite.h"
#include "sim/sim.h"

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

enum { MAX_STATIC_SHARED_BYTES = 48 << 10, MAX_OPTIONS = 512 };
static const char ptx[] = "// The simulator runs the source itself, and has no PTX. `kiln ptx` shows a GPU's.\n";

/* abi.h and the .cuh files, ended by a NULL name. The build generates it. */
extern const kiln_header sim_headers[];

struct _nvrtcProgram { /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): NVRTC's name for it */
    char folder[PATH_MAX - 128];
    char *main_file, *main_text, *name, *log, *image;
    size_t log_bytes, image_bytes;
};

static FILE *open_in(nvrtcProgram program, const char *name, const char *mode)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%.100s", program->folder, name);
    return strchr(name, '/') ? NULL : fopen(path, mode);
}

static bool write_source(nvrtcProgram program, const char *name, const char *text, bool is_cuda)
{
    FILE *file = open_in(program, name, "we");
    if (!file) return false;
    if (is_cuda)
        sim_rewrite(file, text);
    else
        fputs(text, file);
    return fclose(file) == 0;
}

/* The file after `room` zero bytes, and a NUL. */
static char *read_output(nvrtcProgram program, const char *name, size_t room, size_t *bytes)
{
    FILE *file = open_in(program, name, "re");
    const long size = file && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : 0;
    char *data = size < 0 ? NULL : calloc(1, room + (size_t)size + 1);
    *bytes = room + (data && file && fseek(file, 0, SEEK_SET) == 0 ? fread(data + room, 1, (size_t)size, file) : 0);
    if (file) fclose(file);
    return data;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram *program, const char *source, const char *name, int header_count,
                               const char *const *headers, const char *const *header_names)
{
    nvrtcProgram made = *program = calloc(1, sizeof *made);
    if (!made) return NVRTC_ERROR_OUT_OF_MEMORY;
    made->main_file = strdup(name);
    made->main_text = strdup(source);
    bool written = made->main_file && made->main_text && sim_make_folder(made->folder, sizeof made->folder) &&
                   write_source(made, name, source, true);
    for (int i = 0; i < header_count; i++) written = written && write_source(made, header_names[i], headers[i], true);
    for (const kiln_header *h = sim_headers; h->name; h++)
        written = written && write_source(made, h->name, h->text, false);
    if (!written) nvrtcDestroyProgram(program);
    return written ? NVRTC_SUCCESS : NVRTC_ERROR_PROGRAM_CREATION_FAILURE;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *program)
{
    nvrtcProgram p = *program;
    sim_remove_folder(p->folder);
    void *const owned[] = {p->main_file, p->main_text, p->name, p->log, p->image, p};
    for (int i = 0; i < KILN_COUNT_OF(owned); i++) free(owned[i]);
    *program = NULL;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcAddNameExpression(nvrtcProgram program, const char *const name)
{
    free(program->name);
    program->name = strdup(name);
    return program->name ? NVRTC_SUCCESS : NVRTC_ERROR_OUT_OF_MEMORY;
}

static nvrtcResult complain(nvrtcProgram program, nvrtcResult result, const char *format, const char *subject)
{
    FILE *log = open_in(program, "log", "ae");
    if (log) fprintf(log, format, subject), fclose(log);
    return result;
}

static nvrtcResult run_compiler(nvrtcProgram program, const char **arguments)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addchdir_np(&actions, program->folder);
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

static nvrtcResult compile_entry(nvrtcProgram program, const char **arguments, bool with_rare_functions)
{
    FILE *entry = open_in(program, "entry.cc", "we");
    if (!entry) return NVRTC_ERROR_INTERNAL_ERROR;
    fputs("#include \"builtins.cuh\"\n", entry);
    if (with_rare_functions)
        fprintf(entry,
                "enum { sim_rn = %d, sim_rz = %d, sim_ru = %d, sim_rd = %d };\n"
                "#include \"rare_intrinsics.cuh\"\n#include \"rare_math.cuh\"\n",
                FE_TONEAREST, FE_TOWARDZERO, FE_UPWARD, FE_DOWNWARD);
    fprintf(entry, "#include \"%s\"\n#line 1 \"name\"\nsim_module_state kiln_sim = sim_entry<(%s)>::state(%d);\n",
            program->main_file, program->name, sim_launch_bound(program->main_text, program->name));
    return fclose(entry) == 0 ? run_compiler(program, arguments) : NVRTC_ERROR_INTERNAL_ERROR;
}

static bool starts_with_any(const char *option, const char *prefixes)
{
    option += strspn(option, "-");
    for (const char *at = prefixes; *at; at += strcspn(at, " ") + 1)
        if (strncmp(option, at, strcspn(at, " ")) == 0) return true;
    return false;
}

static nvrtcResult compile(nvrtcProgram program, int count, const char *const *options)
{
    const char *compiler = getenv("KILN_SIM_CXX");
    /* clang-format off */
    const char *arguments[MAX_OPTIONS + 32] = {
        compiler && *compiler ? compiler : "c++", "-std=c++17", "-O0", "-w", "-pipe", "-shared", "-fPIC", "-nostdinc",
        "-nostdlib", "-fvisibility=hidden", "-fno-exceptions", "-fno-asynchronous-unwind-tables",
        "-fno-stack-protector", "-fno-threadsafe-statics", "-fsigned-char", "-fwrapv", "-ffp-contract=off",
        "-fsanitize=alignment", "-fsanitize-undefined-trap-on-error", "-Wl,-z,defs", "-okernel.so", "entry.cc", "-lm",
        "-lc", "-lgcc"};
    /* clang-format on */
    int used = 0;
    while (arguments[used]) used++;
    for (int i = 0; i < count; i++) {
        if (count <= MAX_OPTIONS && starts_with_any(options[i], "D U std= "))
            arguments[used++] = options[i];
        else if (!starts_with_any(
                     options[i],
                     "arch modify-stack ptxas no-cache use_fast_math fmad ftz prec- lineinfo generate-line "
                     "maxrregcount default-device device-as-default extra-device restrict minimal diag- w "))
            return complain(program, NVRTC_ERROR_INVALID_OPTION, "the simulator does not know the option %s\n",
                            options[i]);
    }
    /* The rarely used functions would double the time of every compile, so only a second try has them. */
    const nvrtcResult result = compile_entry(program, arguments, false);
    return result == NVRTC_ERROR_COMPILATION ? compile_entry(program, arguments, true) : result;
}

static void add_bytes(void *total, size_t offset, size_t bytes)
{
    (void)offset;
    *(size_t *)total += bytes;
}

static nvrtcResult collect(nvrtcProgram program)
{
    program->image = read_output(program, "kernel.so", sizeof(sim_image), &program->image_bytes);
    if (!program->image) return NVRTC_ERROR_OUT_OF_MEMORY;
    const sim_image header = {SIM_IMAGE_MAGIC, program->image_bytes - sizeof header};
    if (header.library_bytes == 0) return NVRTC_ERROR_COMPILATION;
    memcpy(program->image, &header, sizeof header);
    size_t shared_bytes = 0;
    sim_visit_shared(program->image + sizeof header, add_bytes, &shared_bytes);
    if (shared_bytes <= MAX_STATIC_SHARED_BYTES) return NVRTC_SUCCESS;
    return complain(program, NVRTC_ERROR_COMPILATION, "%s uses too much shared data (0xc000 max)\n", program->name);
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char *const *options)
{
    nvrtcResult result = compile(program, count, options);
    if (result == NVRTC_SUCCESS) result = collect(program);
    program->log = read_output(program, "log", 0, &program->log_bytes);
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
    (void)name;
    *lowered = program->name;
    return NVRTC_SUCCESS;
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
OUTPUT(PTX, ptx, sizeof ptx)
OUTPUT(CUBIN, program->image, program->image_bytes)
