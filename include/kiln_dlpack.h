/* Views of DLPack tensors, such as PyTorch's and CuPy's, with no copy. The pointers are to a DLTensor of any DLPack
 * version from 0.6 on, so this header needs no dlpack.h. The owner must keep the memory alive while work is queued. */
#ifndef KILN_DLPACK_H
#define KILN_DLPACK_H

#include "kiln.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Invalid, with the reason, if the tensor is not in memory that a GPU can reach, or has a type that kiln lacks.
 * Operations refuse a tensor of another GPU than their stream's. */
KILN_API kiln_array kiln_from_dlpack(const void *dl_tensor);
/* Fills a DLTensor on the context's device, or as kDLCUDAHost if the memory is pinned. Its shape and strides point
 * into `*a`, which must outlive it. */
KILN_API kiln_status kiln_to_dlpack(kiln_context *ctx, void *dl_tensor, kiln_array *a);

#ifdef __cplusplus
}
#endif
#endif
