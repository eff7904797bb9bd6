/* What the built-in calls need of kiln_fuse_begin and kiln_fuse_end. The stream must be between those. */
#pragma once

#include "program/program.h"

/* Refuses a view at a temporary's address, unless this stream's calls can use it now. */
kiln_status kiln__check_own_temporary(const kiln_stream *s, const char *name, const kiln_array *a);
/* Holds a call that has passed its checks. The stream's context must be entered. */
kiln_status kiln__hold_call(kiln_stream *s, const kiln__call *call, kiln__builder *build);
/* Waits for the stream, and makes a view of one of its temporaries a view of that one's memory. */
kiln_status kiln__store_temporary(kiln_stream *s, const char *name, kiln_array *a);
