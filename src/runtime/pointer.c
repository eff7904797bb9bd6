#include "runtime/pointer.h"

#include <inttypes.h>
#include <stdlib.h>

kiln_status kiln__refuse_temporary(const char *name)
{
    return KILN_BAD_ARG("%s is a temporary, which only built-in calls can use: on its own stream, and before the "
                        "kiln_fuse_end of its bracket",
                        name);
}

kiln_status kiln__find_allocation(const kiln_context *ctx, uintptr_t address, kiln__allocation *found)
{
    unsigned type = 0, managed = 0; /* the type stays 0 for memory that CUDA does not know */
    CUdeviceptr start = 0;
    size_t bytes = 0;
    CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                   CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    void *answers[] = {&type, &managed, &start, &bytes};
    *found = (kiln__allocation){MEMORY_PAGEABLE, 0, 0};
    KILN_TRY(KILN_CU(&ctx->cu, PointerGetAttributes, KILN_COUNT_OF(asked), asked, answers, address));
    if (type == 0) return KILN_OK;
    found->kind = managed ? MEMORY_MANAGED : type == CU_MEMORYTYPE_HOST ? MEMORY_PINNED : MEMORY_DEVICE;
    /* A GPU may know registered memory by another address than the host's, and then the bounds say nothing. */
    const bool bounded = address - start < bytes || found->kind == MEMORY_DEVICE;
    found->start = bounded ? start : address;
    found->end = bounded ? start + bytes : UINTPTR_MAX;
    return KILN_OK;
}

/* A graph may use an address again after freeing it, so the allocation that reaches furthest counts. */
static kiln_status search_nodes(const kiln__driver *cu, CUgraph graph, CUgraphNode *nodes, size_t count,
                                uintptr_t address, kiln__allocation *found)
{
    KILN_TRY(KILN_CU(cu, GraphGetNodes, graph, nodes, &count));
    for (size_t i = 0; i < count; i++) {
        CUgraphNodeType type;
        KILN_TRY(KILN_CU(cu, GraphNodeGetType, nodes[i], &type));
        if (type != CU_GRAPH_NODE_TYPE_MEM_ALLOC) continue;
        CUDA_MEM_ALLOC_NODE_PARAMS node = {0};
        KILN_TRY(KILN_CU(cu, GraphMemAllocNodeGetParams, nodes[i], &node));
        if (address - node.dptr < node.bytesize && node.dptr + node.bytesize > found->end)
            *found = (kiln__allocation){MEMORY_DEVICE, node.dptr, node.dptr + node.bytesize};
    }
    return KILN_OK;
}

/* The driver knows what a capture has allocated only once the graph runs; until then, only the graph's nodes do. */
static kiln_status search_capture(const kiln_stream *s, uintptr_t address, kiln__allocation *found)
{
    const kiln__driver *cu = &s->context->cu;
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    CUgraph graph = NULL;
    size_t count = 0;
    KILN_TRY(KILN_CU(cu, StreamGetCaptureInfo, s->cuda, &capture, NULL, &graph, NULL, NULL));
    if (capture == CU_STREAM_CAPTURE_STATUS_ACTIVE) KILN_TRY(KILN_CU(cu, GraphGetNodes, graph, NULL, &count));
    if (count == 0) return KILN_OK;
    CUgraphNode *nodes = calloc(count, sizeof(CUgraphNode));
    if (!nodes) return KILN_NO_HOST_MEMORY();
    const kiln_status status = search_nodes(cu, graph, nodes, count, address, found);
    free(nodes);
    return status;
}

kiln_status kiln__check_range(const kiln_stream *s, const char *name, uintptr_t first, uintptr_t end)
{
    if (kiln__is_temporary((void *)first)) return kiln__refuse_temporary(name);
    if (!s->context->check) return KILN_OK;
    kiln__relax_capture(s->context);
    kiln__allocation found;
    KILN_TRY(kiln__find_allocation(s->context, first, &found));
    if (end > found.end) KILN_TRY(search_capture(s, first, &found));
    if (end <= found.end) return KILN_OK;
    if (found.kind == MEMORY_PAGEABLE)
        return KILN_BAD_ARG("%s reaches 0x%" PRIxPTR ", which is not device memory; use kiln_malloc and kiln_upload",
                            name, first);
    return KILN_BAD_ARG("%s runs %zu bytes past the end of its allocation of %zu bytes; check its size and strides",
                        name, (size_t)(end - found.end), (size_t)(found.end - found.start));
}
