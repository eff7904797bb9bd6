// printf is built in, and is all that device code can call.
#pragma once
#include <stddef.h>
