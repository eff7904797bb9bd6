/* What the log of a failed compile says is needed. It reads NVRTC's, and that of the simulator's compiler. */
#pragma once

#include "base/text.h"

/* How the simulator's log starts when it names what it cannot run. */
#define KILN_SIM_REFUSAL "The simulator cannot run "

/* Appends, a line each, the options not yet in `options` that give the source what it lacks and nvcc would have had:
 * functions with no annotation, and the common names and overloads of the C library.  False if there are none. */
bool kiln__add_lacking_options(const char *log, kiln__text *options);
bool kiln__log_lacks_file(const char *log);
/* Lines that say what the user can do, or "". `toolkit` is the include folder that NVRTC was given, or "". */
const char *kiln__advice(const char *log, const char *toolkit, int nvrtc_major);
/* The same for the simulator's compiler. */
const char *kiln__simulator_advice(const char *log);
