#include "jit/user_source.h"

#include "jit/arch.h"
#include "jit/source.h"

#include <string.h>

/* These would bring in files that the cache's key does not know. */
static const struct {
    const char *prefix, *remedy;
} barred_options[] = {{"-I", "use include_paths"},
                      {"-include", "use include_paths, or #include the file"},
                      {"-pre-include", "#include the file"}};

static kiln_status check_line(const char *what, const char *text)
{
    if (*text && !strpbrk(text, "\r\n")) return KILN_OK;
    return KILN_BAD_ARG("the %s \"%s\" is empty or has a line end; give one in each string", what, text);
}

static void add_define(kiln__text *source, const char *define)
{
    const int length = (int)strcspn(define, "=");
    kiln__text_format(source, "#define %.*s %s\n#line 1\n", length, define, define[length] ? define + length + 1 : "1");
}

/* `macros` gains a #define if the option is one. */
static kiln_status add_option(kiln__text *lines, kiln__text *macros, const char *text)
{
    KILN_TRY(check_line("option", text));
    const char *bare = text + strspn(text, " \t");
    bare += strncmp(bare, "--", 2) == 0;
    for (int i = 0; i < KILN_COUNT_OF(barred_options); i++)
        if (strncmp(bare, barred_options[i].prefix, strlen(barred_options[i].prefix)) == 0)
            return KILN_BAD_ARG("the option %s is not allowed: %s", text, barred_options[i].remedy);
    kiln__arch arch;
    if (kiln__parse_arch_option(text, &arch) && !arch.suffix)
        return KILN_BAD_ARG("the option %s is not allowed: kiln compiles for the device in use, and takes only a "
                            "target with features of its own, such as -arch=sm_90a",
                            text);
    const size_t flag = strncmp(bare, "-D", 2) == 0 ? 2 : strncmp(bare, "-define-macro", 13) == 0 ? 13 : 0;
    if (flag) add_define(macros, bare + flag + strspn(bare + flag, " \t="));
    kiln__text_format(lines, "%s\n", text);
    return KILN_OK;
}

static void add_clean_section(kiln__text *recipe, const char *name, const char *source)
{
    kiln__text clean = {0};
    kiln__add_clean_source(&clean, source);
    kiln__add_section(recipe, name, kiln__span_of(&clean));
    recipe->failed |= clean.failed;
    kiln__text_free(&clean);
}

/* The defines head the source. As options they would also reach NVRTC's built-in header, which T=float breaks. */
static kiln_status gather(const kiln_kernel_desc *desc, const char *source, const kiln__text *macros,
                          const char *toolkit, kiln__text *sections)
{
    kiln__text whole = {.failed = macros->failed};
    for (const char *const *define = desc->defines; define && *define; define++) add_define(&whole, *define);
    kiln__add_clean_source(&whole, source);
    const kiln__search search = {desc->path, desc->headers, desc->include_paths, toolkit, macros->data};
    const kiln_status status =
        whole.failed ? KILN_NO_HOST_MEMORY() : kiln__gather_source(sections, kiln__string(&whole), &search);
    kiln__text_free(&whole);
    return status;
}

static kiln_status describe(const kiln_kernel_desc *desc, const char *source, kiln__text *macros, const char *toolkit,
                            kiln__entry *entry)
{
    kiln__text *options = &entry->part[PART_OPTIONS], *recipe = &entry->part[PART_RECIPE];
    for (const char *const *option = desc->options; option && *option; option++)
        KILN_TRY(add_option(options, macros, *option));

    kiln__add_section(recipe, KILN_USER_RECIPE, kiln__span_of(&entry->part[PART_NAME]));
    kiln__add_section(recipe, "options", kiln__span_of(options));
    for (const char *const *define = desc->defines; define && *define; define++) {
        KILN_TRY(check_line("define", *define));
        kiln__add_string_section(recipe, "define", *define);
    }
    add_clean_section(recipe, "source", source);
    for (const kiln_header *header = desc->headers; header && header->name; header++) {
        if (!header->text) return KILN_BAD_ARG("the text of the header \"%s\" is NULL", header->name);
        KILN_TRY(kiln__check_reserved("a header", header->reserved, sizeof header->reserved));
        kiln__add_string_section(recipe, "header", header->name);
        add_clean_section(recipe, "text", header->text);
    }
    KILN_TRY(gather(desc, source, macros, toolkit, &entry->part[PART_SOURCE]));
    return kiln__entry_status(entry);
}

static kiln_status join_names(const char *const *names, kiln__text *joined)
{
    KILN_REQUIRE(names);
    if (!*names) return KILN_BAD_ARG("`names` is empty; list the kernels, and the variables as \"&scale\"");
    for (int i = 0; names[i]; i++) {
        if (!names[i][strspn(names[i], " &")] || strchr(names[i], *KILN_NAME_SEPARATOR))
            return KILN_BAD_ARG("\"%s\" is not a name; give one kernel or variable in each string", names[i]);
        for (int k = 0; k < i; k++)
            if (strcmp(names[k], names[i]) == 0) return KILN_BAD_ARG("the name \"%s\" is given twice", names[i]);
        kiln__text_format(joined, "%s%s", i ? KILN_NAME_SEPARATOR : "", names[i]);
    }
    return KILN_OK;
}

kiln_status kiln__describe_user_source(const kiln_kernel_desc *desc, const char *const *names, const char *toolkit,
                                       kiln__entry *entry)
{
    KILN_REQUIRE(desc);
    KILN_TRY(kiln__check_reserved("desc", desc->reserved, sizeof desc->reserved));
    KILN_TRY(join_names(names, &entry->part[PART_NAME]));
    if (!desc->source == !desc->path) return KILN_BAD_ARG("set one of desc.source and desc.path");
    kiln__text file = {0}, macros = {0};
    kiln_status status = desc->path ? kiln__read_source(&file, desc->path) : KILN_OK;
    if (status == KILN_OK)
        status = describe(desc, desc->path ? kiln__string(&file) : desc->source, &macros, toolkit, entry);
    kiln__text_free(&file);
    kiln__text_free(&macros);
    return status;
}
