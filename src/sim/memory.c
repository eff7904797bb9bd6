/* Simulated memory. An allocation is poisoned, and ends as close to an unreadable page as its alignment allows. */
#include "sim/sim.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ALIGNMENT = 256 };

typedef enum { ON_DEVICE, PINNED, REGISTERED } place;

typedef struct allocation {
    place where;
    char *start, *mapping;
    size_t bytes, mapping_bytes;
    struct allocation *next;
} allocation;

static allocation *allocations;
static size_t used_bytes;

static allocation *holder_of(const void *address)
{
    allocation *a = allocations;
    while (a && (uintptr_t)address - (uintptr_t)a->start >= a->bytes) a = a->next;
    return a;
}

static CUresult add(place where, char *start, size_t bytes, void **result)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), aligned = (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (bytes == 0) return CUDA_ERROR_INVALID_VALUE;
    if (where != REGISTERED &&
        (bytes > sim_config.memory_bytes || (where == ON_DEVICE && used_bytes + bytes > sim_config.memory_bytes)))
        return CUDA_ERROR_OUT_OF_MEMORY;
    allocation made = {where, start, NULL, bytes, (aligned + page - 1) / page * page + 2 * page, allocations};
    allocation *a = sim_new(sizeof *a);
    if (a && where != REGISTERED)
        made.mapping = mmap(NULL, made.mapping_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!a || made.mapping == MAP_FAILED) {
        sim_delete(a);
        return CUDA_ERROR_OUT_OF_MEMORY; // cppcheck-suppress memleak ; nothing was mapped
    }
    if (made.mapping) {
        mprotect(made.mapping + page, made.mapping_bytes - 2 * page, PROT_READ | PROT_WRITE);
        memset(made.mapping + page, SIM_POISON, made.mapping_bytes - 2 * page);
        made.start = made.mapping + made.mapping_bytes - page - aligned;
    }
    used_bytes += where == ON_DEVICE ? bytes : 0;
    *a = made;
    allocations = a;
    *result = made.start;
    return CUDA_SUCCESS;
}

static bool is_poison(const char *from, const char *end)
{
    while (from < end && *from == (char)SIM_POISON) from++;
    return from == end;
}

static bool take_away(place where, const void *start)
{
    allocation **link = &allocations;
    while (*link && ((*link)->start != start || (*link)->where != where)) link = &(*link)->next;
    allocation *a = *link;
    if (!a) return false;
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    if (a->mapping && !(is_poison(a->mapping + page, a->start) &&
                        is_poison(a->start + a->bytes, a->mapping + a->mapping_bytes - page)))
        sim_fault(CUDA_ERROR_ILLEGAL_ADDRESS, "memory just outside an allocation had been written when it was freed");
    if (a->mapping) munmap(a->mapping, a->mapping_bytes);
    used_bytes -= where == ON_DEVICE ? a->bytes : 0;
    *link = a->next;
    sim_delete(a);
    return true;
}

static void *pointer(CUdeviceptr address)
{
    return (void *)(uintptr_t)address;
}

CUresult sim_MemGetInfo(size_t *free_bytes, size_t *total_bytes)
{
    SIM_CALL();
    *total_bytes = sim_config.memory_bytes;
    *free_bytes = used_bytes < *total_bytes ? *total_bytes - used_bytes : 0;
    return CUDA_SUCCESS;
}

static CUresult add_on_device(CUdeviceptr *address, size_t bytes)
{
    void *start = NULL;
    const CUresult result = add(ON_DEVICE, NULL, bytes, &start);
    *address = (uintptr_t)start;
    return result;
}

CUresult sim_MemAlloc(CUdeviceptr *address, size_t bytes)
{
    SIM_CALL();
    return add_on_device(address, bytes);
}

CUresult sim_MemAllocFromPoolAsync(CUdeviceptr *address, size_t bytes, CUmemoryPool pool, CUstream stream)
{
    (void)pool, (void)stream;
    SIM_CALL();
    return add_on_device(address, bytes);
}

CUresult sim_MemFree(CUdeviceptr address)
{
    SIM_RELEASE();
    return take_away(ON_DEVICE, pointer(address)) ? entered : CUDA_ERROR_INVALID_VALUE;
}

static void free_later(void *address)
{
    take_away(ON_DEVICE, pointer(*(CUdeviceptr *)address));
}

CUresult sim_MemFreeAsync(CUdeviceptr address, CUstream stream)
{
    SIM_RELEASE();
    if (sim_is_capturing(stream)) return sim_defer(stream, free_later, &address, sizeof address);
    return take_away(ON_DEVICE, pointer(address)) ? entered : CUDA_ERROR_INVALID_VALUE;
}

CUresult sim_MemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
    (void)properties;
    SIM_CALL();
    *pool = sim_new(1);
    return *pool ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult sim_MemPoolDestroy(CUmemoryPool pool)
{
    SIM_RELEASE();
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
    return CUDA_SUCCESS;
}

CUresult sim_MemHostAlloc(void **host, size_t bytes, unsigned flags)
{
    (void)flags;
    SIM_CALL();
    return add(PINNED, NULL, bytes, host);
}

CUresult sim_MemFreeHost(void *host)
{
    SIM_RELEASE();
    return take_away(PINNED, host) ? entered : CUDA_ERROR_INVALID_VALUE;
}

CUresult sim_MemHostRegister(void *host, size_t bytes, unsigned flags)
{
    (void)flags;
    SIM_CALL();
    if (holder_of(host) || holder_of((char *)host + bytes - 1)) return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    return add(REGISTERED, host, bytes, &host);
}

CUresult sim_MemHostUnregister(void *host)
{
    SIM_RELEASE();
    return take_away(REGISTERED, host) ? entered : CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED;
}

CUresult sim_PointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **values, CUdeviceptr address)
{
    SIM_CALL();
    const allocation *a = holder_of(pointer(address));
    for (unsigned i = 0; i < count; i++) {
        if (attributes[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
            *(unsigned *)values[i] = !a ? 0 : a->where == ON_DEVICE ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST;
        else if (attributes[i] == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR)
            *(CUdeviceptr *)values[i] = a ? (uintptr_t)a->start : 0;
        else if (attributes[i] == CU_POINTER_ATTRIBUTE_RANGE_SIZE)
            *(size_t *)values[i] = a ? a->bytes : 0;
        else
            return CUDA_ERROR_INVALID_VALUE;
    }
    return CUDA_SUCCESS;
}

/* With no `from`, it sets the bytes to `value`. */
typedef struct {
    char *to;
    const char *from;
    size_t row_bytes, rows, to_pitch, from_pitch;
    int value;
} copy;

static void run_copy(void *work)
{
    const copy *c = work;
    for (size_t row = 0; row < c->rows; row++) {
        if (c->from)
            memmove(c->to + row * c->to_pitch, c->from + row * c->from_pitch, c->row_bytes);
        else
            memset(c->to + row * c->to_pitch, c->value, c->row_bytes);
    }
}

/* The span must lie in one allocation, or on the host in none. */
static bool is_whole(const copy *c, const char *start, size_t pitch, bool on_device)
{
    const allocation *a = holder_of(start);
    return a == holder_of(start + (c->rows - 1) * pitch + c->row_bytes - 1) && (a || !on_device);
}

static CUresult queue_copy(CUstream stream, copy c, bool to_device, bool from_device)
{
    if (!is_whole(&c, c.to, c.to_pitch, to_device) || (c.from && !is_whole(&c, c.from, c.from_pitch, from_device)))
        return CUDA_ERROR_INVALID_VALUE;
    return sim_queue(stream, run_copy, &c, sizeof c);
}

CUresult sim_MemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream)
{
    SIM_CALL();
    return queue_copy(stream, (copy){pointer(to), from, bytes, .rows = 1}, true, false);
}

CUresult sim_MemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    SIM_CALL();
    return queue_copy(stream, (copy){to, pointer(from), bytes, .rows = 1}, false, true);
}

CUresult sim_MemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    SIM_CALL();
    return queue_copy(stream, (copy){pointer(to), pointer(from), bytes, .rows = 1}, true, true);
}

CUresult sim_Memcpy2DAsync(const CUDA_MEMCPY2D *c, CUstream stream)
{
    SIM_CALL();
    const bool up = c->dstMemoryType == CU_MEMORYTYPE_DEVICE;
    return queue_copy(stream,
                      (copy){up ? pointer(c->dstDevice) : c->dstHost, up ? c->srcHost : pointer(c->srcDevice),
                             c->WidthInBytes, c->Height, c->dstPitch, c->srcPitch, 0},
                      up, !up);
}

CUresult sim_MemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream)
{
    SIM_CALL();
    return queue_copy(stream, (copy){pointer(to), NULL, bytes, .rows = 1, .value = value}, true, false);
}
