/* Launches what a stream holds: groups the calls, gives the temporaries memory, and finds every kernel first. */
#pragma once

#include "fuse/groups.h"

/* `groups` is room to work in. The memory that it allocates is listed in the stream's bracket. */
kiln_status kiln__launch_held(kiln_stream *s, kiln__held *held, kiln__groups *groups);
