/* Simulated graphs: lists of nodes, which run in the order of their recording. */
#include "sim/sim.h"

#include <string.h>

struct CUgraphNode_st {
    sim_action action;
    CUgraphNode next;
    _Alignas(16) char work[];
};

struct CUgraph_st {
    int references; /* its own, and one for each executable graph */
    CUgraphNode first, *end;
};

struct CUgraphExec_st {
    CUgraph graph;
    bool frees_on_launch;
};

struct CUuserObject_st {
    CUhostFn destroy;
    void *argument;
};

CUgraph sim_new_graph(void)
{
    CUgraph graph = sim_new(sizeof *graph);
    if (graph) *graph = (struct CUgraph_st){.references = 1, .end = &graph->first};
    return graph;
}

CUresult sim_add_node(CUgraph graph, sim_action action, const void *work, size_t work_bytes)
{
    CUgraphNode node = sim_new(sizeof *node + work_bytes);
    if (!node) return CUDA_ERROR_OUT_OF_MEMORY;
    node->action = action;
    memcpy(node->work, work, work_bytes);
    *graph->end = node;
    graph->end = &node->next;
    return CUDA_SUCCESS;
}

void sim_run_graph(CUgraph graph)
{
    for (CUgraphNode node = graph->first; node; node = node->next)
        if (node->action.run) node->action.run(node->work);
}

void sim_release_graph(CUgraph graph)
{
    if (--graph->references > 0) return;
    for (CUgraphNode node = graph->first, next; node; node = next) {
        next = node->next;
        if (node->action.end) node->action.end(node->work);
        sim_delete(node);
    }
    sim_delete(graph);
}

/* What the previous replay allocated must have been freed since. */
CUresult sim_replay(CUgraphExec executable)
{
    for (CUgraphNode node = executable->graph->first; node && !executable->frees_on_launch; node = node->next)
        if (node->action.allocates && node->action.allocates->live) return CUDA_ERROR_INVALID_VALUE;
    sim_run_graph(executable->graph);
    return CUDA_SUCCESS;
}

CUresult sim_GraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count)
{
    SIM_CALL();
    size_t found = 0;
    for (CUgraphNode node = graph->first; node && (!nodes || found < *count); node = node->next, found++)
        if (nodes) nodes[found] = node;
    *count = found;
    return CUDA_SUCCESS;
}

/* Only allocations are told apart. */
CUresult sim_GraphNodeGetType(CUgraphNode node, CUgraphNodeType *type)
{
    SIM_CALL();
    *type = node->action.allocates ? CU_GRAPH_NODE_TYPE_MEM_ALLOC : CU_GRAPH_NODE_TYPE_KERNEL;
    return CUDA_SUCCESS;
}

CUresult sim_GraphMemAllocNodeGetParams(CUgraphNode node, CUDA_MEM_ALLOC_NODE_PARAMS *params)
{
    SIM_CALL();
    const sim_allocation *a = node->action.allocates;
    if (!a) return CUDA_ERROR_INVALID_VALUE;
    *params = (CUDA_MEM_ALLOC_NODE_PARAMS){.bytesize = a->bytes, .dptr = (uintptr_t)a->start};
    return CUDA_SUCCESS;
}

/* A user object has a single reference here. */
CUresult sim_UserObjectCreate(CUuserObject *object, void *argument, CUhostFn destroy, unsigned references,
                              unsigned flags)
{
    (void)references, (void)flags;
    SIM_CALL();
    *object = sim_new(sizeof **object);
    if (!*object) return CUDA_ERROR_OUT_OF_MEMORY;
    **object = (struct CUuserObject_st){destroy, argument};
    return CUDA_SUCCESS;
}

static void destroy_object(void *work)
{
    CUuserObject object = *(CUuserObject *)work;
    object->destroy(object->argument);
    sim_delete(object);
}

CUresult sim_UserObjectRelease(CUuserObject object, unsigned references)
{
    (void)references;
    SIM_RELEASE();
    destroy_object(&object);
    return entered;
}

CUresult sim_GraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned references, unsigned flags)
{
    (void)references, (void)flags;
    SIM_CALL();
    return sim_add_node(graph, (sim_action){.end = destroy_object}, &object, sizeof(CUuserObject));
}

CUresult sim_GraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph, unsigned long long flags)
{
    SIM_CALL();
    *executable = sim_new(sizeof **executable);
    if (!*executable) return CUDA_ERROR_OUT_OF_MEMORY;
    **executable = (struct CUgraphExec_st){graph, flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH};
    graph->references++;
    return CUDA_SUCCESS;
}

CUresult sim_GraphExecDestroy(CUgraphExec executable)
{
    SIM_RELEASE();
    sim_release_graph(executable->graph);
    sim_delete(executable);
    return entered;
}

CUresult sim_GraphDestroy(CUgraph graph)
{
    SIM_RELEASE();
    sim_release_graph(graph);
    return entered;
}
