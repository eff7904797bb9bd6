/* Simulated memory. An allocation is poisoned, and ends as close to an unreadable page as its alignment allows. */
#include "sim/sim.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ALIGNMENT = 256 };

static sim_allocation *allocations;
static size_t used_bytes;   /* of the device's memory, by live allocations */
static size_t cached_bytes; /* that graphs have freed, and that stay reserved for graphs until they are trimmed */

sim_allocation *sim_find_allocation(const void *start, size_t bytes)
{
    const uintptr_t first = (uintptr_t)start;
    sim_allocation *a = allocations;
    while (a && first - (uintptr_t)a->start >= a->bytes && (uintptr_t)a->start - first >= bytes) a = a->next;
    return a;
}

static size_t total_bytes(void)
{
    return sim_config.memory_mb << 20;
}

static size_t free_bytes(void)
{
    return used_bytes + cached_bytes < total_bytes() ? total_bytes() - used_bytes - cached_bytes : 0;
}

static size_t page_bytes(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

static void make_live(sim_allocation *a)
{
    if (a->mapping) memset(a->start, SIM_POISON, a->bytes);
    if (a->live) return;
    a->live = true;
    if (a->where == SIM_ON_DEVICE) used_bytes += a->bytes;
    if (a->of_graph) cached_bytes -= a->bytes < cached_bytes ? a->bytes : cached_bytes;
}

static bool map_between_guards(sim_allocation *a)
{
    const size_t page = page_bytes(), aligned = (a->bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    const size_t usable = (aligned + page - 1) / page * page;
    a->mapping_bytes = usable + 2 * page;
    a->mapping = mmap(NULL, a->mapping_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (a->mapping == MAP_FAILED) return false;
    char *first = a->mapping + page;
    mprotect(first, usable, PROT_READ | PROT_WRITE);
    a->start = first + usable - aligned;
    memset(first, SIM_POISON, usable - aligned);
    memset(a->start + a->bytes, SIM_POISON, aligned - a->bytes);
    return true;
}

/* Puts it at the head of `allocations`. A graph's is not live yet. */
static CUresult add(sim_allocation wanted)
{
    if (wanted.bytes == 0) return CUDA_ERROR_INVALID_VALUE;
    if (!wanted.of_graph) SIM_TRY(sim_check_capture_mode());
    const size_t room = wanted.where == SIM_ON_DEVICE && !wanted.of_graph ? free_bytes() : total_bytes();
    sim_allocation *a = sim_new(sizeof *a);
    if (!a || (!wanted.start && (wanted.bytes > room || !map_between_guards(&wanted)))) {
        sim_delete(a);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *a = wanted;
    a->next = allocations;
    allocations = a;
    if (!a->of_graph) make_live(a);
    return CUDA_SUCCESS;
}

static void forget_if_unused(sim_allocation *a)
{
    if (a->live || a->nodes) return;
    sim_allocation **link = &allocations;
    while (*link != a) link = &(*link)->next;
    *link = a->next;
    if (a->mapping) munmap(a->mapping, a->mapping_bytes);
    sim_delete(a);
}

static bool is_poison(const char *from, const char *end)
{
    while (from < end && *from == (char)SIM_POISON) from++;
    return from == end;
}

static void release(sim_allocation *a)
{
    if (!a->live) return;
    if (a->mapping && !(is_poison(a->mapping + page_bytes(), a->start) &&
                        is_poison(a->start + a->bytes, a->mapping + a->mapping_bytes - page_bytes())))
        sim_fault(CUDA_ERROR_ILLEGAL_ADDRESS, "memory just outside an allocation had been written when it was freed");
    a->live = false;
    if (a->where == SIM_ON_DEVICE) used_bytes -= a->bytes;
    if (a->of_graph) cached_bytes += a->bytes;
    forget_if_unused(a);
}

/* `missing` is the error if no live allocation of this kind starts there. Managed memory is freed as the device's. */
static CUresult free_now(sim_place where, const void *start, CUresult missing)
{
    SIM_TRY(sim_check_capture_mode());
    sim_finish_kernels();
    sim_allocation *a = sim_find_allocation(start, 1);
    if (!a || a->start != start || !a->live || (a->where == SIM_MANAGED ? SIM_ON_DEVICE : a->where) != where)
        return missing;
    release(a);
    return CUDA_SUCCESS;
}

sim_region sim_region_at(const void *address)
{
    for (const sim_allocation *a = allocations; a; a = a->next) {
        const sim_region region =
            a->mapping ? (sim_region){a->mapping, a->mapping_bytes} : (sim_region){a->start, a->bytes};
        if ((uintptr_t)address - (uintptr_t)region.start < region.bytes) return region;
    }
    return (sim_region){0};
}

CUresult sim_add_variable(sim_region variable)
{
    if (sim_find_allocation(variable.start, variable.bytes)) return CUDA_SUCCESS;
    return add((sim_allocation){SIM_VARIABLE, variable.start, .bytes = variable.bytes});
}

void sim_remove_variables(sim_region module)
{
    for (sim_allocation *a; (a = sim_find_allocation(module.start, module.bytes));) release(a);
}

/* ---- The nodes that allocate and free. The work of each is a pointer to the allocation ---- */

static void run_allocation(void *work)
{
    make_live(*(sim_allocation **)work);
}

static void run_free(void *work)
{
    release(*(sim_allocation **)work);
}

static void end_node(void *work)
{
    sim_allocation *a = *(sim_allocation **)work;
    a->nodes--;
    forget_if_unused(a);
}

static CUresult record(CUstream stream, sim_allocation *a, bool allocates)
{
    const sim_action action = {allocates ? run_allocation : run_free, end_node, allocates ? a : NULL};
    a->nodes++;
    const CUresult result = sim_queue(stream, action, &a, sizeof(sim_allocation *));
    if (result != CUDA_SUCCESS) end_node(&a);
    return result;
}

/* ---- The calls ---- */

CUresult sim_MemGetInfo(size_t *available, size_t *total)
{
    SIM_CALL();
    *available = free_bytes();
    *total = total_bytes();
    return CUDA_SUCCESS;
}

static CUresult add_for_device(CUdeviceptr *address, sim_allocation wanted)
{
    SIM_TRY(add(wanted));
    *address = (uintptr_t)allocations->start;
    return CUDA_SUCCESS;
}

CUresult sim_MemAlloc(CUdeviceptr *address, size_t bytes)
{
    SIM_CALL();
    return add_for_device(address, (sim_allocation){SIM_ON_DEVICE, .bytes = bytes});
}

CUresult sim_MemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned flags)
{
    (void)flags;
    SIM_CALL();
    return add_for_device(address, (sim_allocation){SIM_MANAGED, .bytes = bytes});
}

CUresult sim_MemAllocFromPoolAsync(CUdeviceptr *address, size_t bytes, CUmemoryPool pool, CUstream stream)
{
    (void)pool;
    SIM_CALL();
    const bool captured = sim_is_capturing(stream);
    SIM_TRY(add_for_device(address, (sim_allocation){SIM_ON_DEVICE, .bytes = bytes, .of_graph = captured}));
    return captured ? record(stream, allocations, true) : CUDA_SUCCESS;
}

CUresult sim_MemFree(CUdeviceptr address)
{
    SIM_RELEASE();
    SIM_TRY(free_now(SIM_ON_DEVICE, sim_pointer(address), CUDA_ERROR_INVALID_VALUE));
    return entered;
}

/* A capture can free only what a capture allocated. */
CUresult sim_MemFreeAsync(CUdeviceptr address, CUstream stream)
{
    SIM_RELEASE();
    if (sim_is_capturing(stream)) {
        sim_allocation *a = sim_find_allocation(sim_pointer(address), 1);
        return a && a->of_graph && a->start == sim_pointer(address) ? record(stream, a, false)
                                                                    : CUDA_ERROR_INVALID_VALUE;
    }
    SIM_TRY(free_now(SIM_ON_DEVICE, sim_pointer(address), CUDA_ERROR_INVALID_VALUE));
    return entered;
}

CUresult sim_DeviceGraphMemTrim(CUdevice device)
{
    (void)device;
    SIM_CALL();
    SIM_TRY(sim_check_capture_mode());
    cached_bytes = 0;
    return CUDA_SUCCESS;
}

CUresult sim_MemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
    (void)properties;
    SIM_CALL();
    SIM_TRY(sim_check_capture_mode());
    *pool = sim_new(1);
    return *pool ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult sim_MemPoolDestroy(CUmemoryPool pool)
{
    SIM_RELEASE();
    SIM_TRY(sim_check_capture_mode());
    sim_delete(pool);
    return entered;
}

CUresult sim_MemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    (void)pool, (void)attribute, (void)value;
    SIM_CALL();
    return CUDA_SUCCESS;
}

CUresult sim_MemPoolTrimTo(CUmemoryPool pool, size_t bytes)
{
    (void)pool, (void)bytes;
    SIM_CALL();
    return sim_check_capture_mode();
}

CUresult sim_MemHostAlloc(void **host, size_t bytes, unsigned flags)
{
    (void)flags;
    SIM_CALL();
    SIM_TRY(add((sim_allocation){SIM_PINNED, .bytes = bytes}));
    *host = allocations->start;
    return CUDA_SUCCESS;
}

CUresult sim_MemFreeHost(void *host)
{
    SIM_RELEASE();
    SIM_TRY(free_now(SIM_PINNED, host, CUDA_ERROR_INVALID_VALUE));
    return entered;
}

CUresult sim_MemHostRegister(void *host, size_t bytes, unsigned flags)
{
    (void)flags;
    SIM_CALL();
    if (sim_find_allocation(host, bytes)) return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    return add((sim_allocation){SIM_REGISTERED, host, .bytes = bytes});
}

CUresult sim_MemHostUnregister(void *host)
{
    SIM_RELEASE();
    SIM_TRY(free_now(SIM_REGISTERED, host, CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED));
    return entered;
}

/* Managed memory calls itself the device's, and a graph's is unknown while it is not live. */
CUresult sim_PointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **values, CUdeviceptr address)
{
    SIM_CALL();
    const sim_allocation *a = sim_find_allocation(sim_pointer(address), 1);
    if (a && !a->live) a = NULL;
    const bool managed = a && a->where == SIM_MANAGED;
    const bool on_device = managed || (a && (a->where == SIM_ON_DEVICE || a->where == SIM_VARIABLE));
    for (unsigned i = 0; i < count; i++) {
        switch (attributes[i]) {
        case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
            *(unsigned *)values[i] = on_device ? CU_MEMORYTYPE_DEVICE : a ? CU_MEMORYTYPE_HOST : 0;
            break;
        case CU_POINTER_ATTRIBUTE_IS_MANAGED: *(unsigned *)values[i] = managed; break;
        case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: *(CUdeviceptr *)values[i] = a ? (uintptr_t)a->start : 0; break;
        case CU_POINTER_ATTRIBUTE_RANGE_SIZE: *(size_t *)values[i] = a ? a->bytes : 0; break;
        default: return CUDA_ERROR_INVALID_VALUE;
        }
    }
    return CUDA_SUCCESS;
}
