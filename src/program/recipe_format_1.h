/* A recipe of bundle format 1 holds a kernel's plan as bytes, and not its call. This makes up a call like the one that
 * was planned. Its types are exact, so its general kernel serves the real one; its sizes are typical ones. */
#pragma once

#include "program/planner.h"
#include "program/program.h"

/* `call->expr` is set already. `views` gets the outputs and then the inputs. False if the bytes make no sense. */
bool kiln__call_of_format_1(kiln__span kind, kiln__span numbers, kiln__call *call, kiln_array *views,
                            kiln__planner *planner);
