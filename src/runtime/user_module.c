/* The user's modules: several kernels and their variables, from one compile. */
#include "runtime/user_kernel.h"

#include <string.h>

/* The handle is the code's place in the context's table, so that streams and graphs hold it as they hold a kernel. */
struct kiln_module {
    kiln_kernel code;
};

static kiln_status add_member(kiln_kernel *code, const char *name, const char *symbol)
{
    const kiln__driver *cu = &code->context->cu;
    kiln__member *member = &code->members[code->member_count++];
    kiln__module *facts = &member->kernel.module;
    member->kernel = (kiln_kernel){.context = code->context, .owner = code};
    kiln__text_format(&facts->entry.part[PART_NAME], "%s", name);
    KILN_TRY(kiln__entry_status(&facts->entry));
    CUfunction function = NULL;
    const CUresult result = cu->ModuleGetFunction(&function, code->module.cuda, symbol);
    if (result == CUDA_ERROR_NOT_FOUND)
        return KILN_CU(cu, ModuleGetGlobal, &member->address, &member->bytes, code->module.cuda, symbol);
    KILN_TRY(kiln__driver_status(cu, "cuModuleGetFunction", result));
    facts->function = function;
    return kiln__prepare_user_function(code->context, &code->module, symbol, facts);
}

static kiln_status add_members(kiln_kernel *code, const char *const *names)
{
    size_t count = 1;
    while (names[count]) count++;
    code->members = calloc(count, sizeof *code->members);
    if (!code->members) return KILN_NO_HOST_MEMORY();
    char *symbols = code->module.entry.part[PART_SYMBOL].data; /* nothing else reads them */
    for (; *names; names++)
        KILN_TRY(kiln__named(*names, add_member(code, *names, symbols ? kiln__take_name(&symbols) : "")));
    return KILN_OK;
}

static kiln_status create(kiln_context *ctx, const kiln_kernel_desc *desc, const char *const *names,
                          kiln_module **module)
{
    KILN_REQUIRE(module);
    *module = NULL;
    kiln_kernel *code = NULL;
    KILN_TRY(kiln__load_user_source(ctx, desc, names, true, &code));
    const kiln_status status = add_members(code, names);
    if (status == KILN_OK)
        *module = (kiln_module *)code;
    else
        kiln__release_kernel(code);
    return status;
}

/* Blanks, and the & in front, do not count. */
static bool is_same_name(const char *a, const char *b)
{
    a += strspn(a, " &"), b += strspn(b, " &");
    for (; *a && *a == *b; b += 1 + strspn(b + 1, " ")) a += 1 + strspn(a + 1, " ");
    return *a == *b;
}

static kiln_status find_member(const kiln_kernel *code, const char *name, bool is_kernel, kiln__member **found)
{
    KILN_REQUIRE(name);
    for (int i = 0; i < code->member_count; i++) {
        *found = &code->members[i];
        if (!is_same_name(kiln__kernel_name(&(*found)->kernel), name)) continue;
        if (is_kernel == ((*found)->kernel.module.function != NULL)) return KILN_OK;
        return KILN_BAD_ARG("%s is a %s; use kiln_module_%s", name, is_kernel ? "variable" : "kernel",
                            is_kernel ? "variable" : "kernel");
    }
    return KILN_BAD_ARG("the module has no \"%s\"; add \"%s%s\" to its names, which are %s", name,
                        is_kernel || *name == '&' ? "" : "&", name, kiln__kernel_name(code));
}

static kiln_status get_kernel(const kiln_module *module, const char *name, kiln_kernel **kernel)
{
    KILN_REQUIRE(kernel);
    *kernel = NULL;
    kiln__member *member;
    KILN_TRY(find_member(&module->code, name, true, &member));
    *kernel = &member->kernel;
    kiln__retain_kernel(*kernel);
    return KILN_OK;
}

static kiln_status get_variable(const kiln_module *module, const char *name, void **device, size_t *bytes)
{
    KILN_REQUIRE(device);
    *device = NULL;
    kiln__member *member;
    KILN_TRY(find_member(&module->code, name, false, &member));
    *device = (void *)(uintptr_t)member->address;
    if (bytes) *bytes = member->bytes;
    return KILN_OK;
}

kiln_status kiln_module_create(kiln_context *ctx, const kiln_kernel_desc *desc, const char *const *names,
                               kiln_module **module)
{
    return KILN_IN_CONTEXT(ctx, create(ctx, desc, names, module));
}

kiln_status kiln_module_kernel(kiln_module *module, const char *name, kiln_kernel **kernel)
{
    if (!module) return kiln__named(__func__, KILN_BAD_ARG("`module` is NULL"));
    return KILN_IN_CONTEXT(module->code.context, get_kernel(module, name, kernel));
}

kiln_status kiln_module_variable(kiln_module *module, const char *name, void **device, size_t *bytes)
{
    if (!module) return kiln__named(__func__, KILN_BAD_ARG("`module` is NULL"));
    return KILN_IN_CONTEXT(module->code.context, get_variable(module, name, device, bytes));
}

void kiln_module_destroy(kiln_module *module)
{
    if (module) kiln_kernel_destroy(&module->code);
}
