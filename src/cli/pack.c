#include "cli/pack.h"

#include "base/parallel.h"
#include "cuda/library.h"
#include "ops/precompile.h"

kiln_status cli_add_arch(cli_packer *packer, int capability)
{
    for (int i = 0; i < packer->arch_count; i++)
        if (packer->archs[i] == capability) return KILN_OK;
    if (packer->arch_count == CLI_MAX_ARCHS) return KILN_BAD_ARG("there are more than %d architectures", CLI_MAX_ARCHS);
    packer->archs[packer->arch_count++] = capability;
    return KILN_OK;
}

kiln_status cli_get_compiler(cli_packer *packer, bool simulated, kiln__jit **jit)
{
    int lowest = 0;
    for (int i = 0; i < packer->arch_count; i++)
        if (!lowest || packer->archs[i] < lowest) lowest = packer->archs[i];
    if (!packer->compilers[simulated]) KILN_TRY(cli_compiler(simulated, lowest, &packer->compilers[simulated]));
    *jit = packer->compilers[simulated];
    return KILN_OK;
}

/* It frees the entry. Of two with the same source, or one recipe and the same headers, the later stays. */
static kiln_status add_once(kiln__bundle *wanted, kiln__entry *entry, kiln_status status)
{
    const kiln__match match = kiln__bundle_find(wanted, entry, 0, 0);
    const kiln__entry *known = (kiln__is_user_kernel(entry) ? match.same_headers : match.current) ? match.entry : NULL;
    if (status == KILN_OK && known)
        kiln__entry_copy(&wanted->entries[known - wanted->entries], entry, PART_NAME, PART_FIRST_OUTPUT);
    else if (status == KILN_OK)
        status = kiln__bundle_add(wanted, entry);
    kiln__entry_free(entry);
    return status;
}

static kiln_status want_call(cli_packer *packer, const kiln__recipe *recipe)
{
    kiln__entry fresh = {0};
    return add_once(&packer->wanted, &fresh, kiln__describe_call(&recipe->call, &recipe->planner, &fresh));
}

kiln_status cli_want(cli_packer *packer, const kiln__entry *entry)
{
    kiln__entry fresh = {0};
    if (kiln__is_user_kernel(entry)) {
        kiln__entry_copy(&fresh, entry, PART_NAME, PART_FIRST_OUTPUT);
        return add_once(&packer->wanted, &fresh, KILN_OK);
    }
    kiln__recipe recipe = {0};
    kiln_status status = kiln__read_recipe(entry, &recipe);
    if (status == KILN_OK && recipe.next) {
        status = want_call(packer, &recipe);
        if (status == KILN_ERR_STATE) status = KILN_OK; /* another kiln merged them, and this one will not ask for it */
    }
    for (kiln__recipe *one = &recipe; one; one = one->next) {
        one->call.next = NULL;
        for (int general = 0; general < 2 && status == KILN_OK; general++) {
            one->planner.general |= general;
            status = want_call(packer, one);
        }
    }
    kiln__recipe_free(&recipe);
    return status;
}

typedef struct {
    cli_packer *packer;
    const kiln__bundle *old;
} build_job;

static kiln_status build_one(void *argument, int index)
{
    const build_job *job = argument;
    cli_packer *packer = job->packer;
    kiln__entry *entry = &packer->built.entries[index];
    const int capability = packer->archs[index % packer->arch_count];
    const kiln__match kept = kiln__bundle_find(job->old, entry, capability, 0);
    if (kept.entry && kept.current && kiln__entry_arch(kept.entry) == capability) {
        kiln__entry_copy(entry, kept.entry, PART_FIRST_OUTPUT, PART_COUNT);
        return kiln__entry_status(entry);
    }
    char path[PATH_MAX];
    KILN_TRY(kiln__jit_get(packer->compilers[capability == KILN_SIM_CAPABILITY], capability, entry, path));
    if (kiln__entry_arch(entry) == capability) return KILN_OK;
    return KILN_BAD_ARG("%s has no sm_%d; set KILN_NVRTC to one that has, or give %d, whose code that GPU can run",
                        kiln__part_text(entry, PART_COMPILER), capability, kiln__entry_arch(entry));
}

kiln_status cli_build(cli_packer *packer, const kiln__bundle *old)
{
    kiln__jit *jit;
    for (int k = 0; k < packer->arch_count; k++)
        KILN_TRY(cli_get_compiler(packer, packer->archs[k] == KILN_SIM_CAPABILITY, &jit));
    for (int i = 0; i < packer->wanted.count * packer->arch_count; i++) {
        kiln__entry entry = {0};
        kiln__entry_copy(&entry, &packer->wanted.entries[i / packer->arch_count], PART_NAME, PART_FIRST_OUTPUT);
        const kiln_status status = kiln__bundle_add(&packer->built, &entry);
        kiln__entry_free(&entry);
        KILN_TRY(status);
    }
    return kiln__in_parallel(packer->built.count, build_one, &(build_job){packer, old});
}

void cli_packer_free(cli_packer *packer)
{
    kiln__bundle_free(&packer->wanted);
    kiln__bundle_free(&packer->built);
    for (int i = 0; i < KILN_COUNT_OF(packer->compilers); i++) kiln__jit_destroy(packer->compilers[i]);
}
