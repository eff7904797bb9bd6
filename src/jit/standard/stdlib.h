// malloc, free, abs, labs and llabs are built in.
#pragma once
#include <stddef.h>

// The GNU C library has these, and much CUDA relies on that.
using ushort = unsigned short;
using uint = unsigned int;
using ulong = unsigned long;

#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1
#define RAND_MAX 2147483647
