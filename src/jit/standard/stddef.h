// size_t, ptrdiff_t and NULL are built in.
#pragma once

#undef offsetof
#ifdef KILN_SIM
#define offsetof(type, member) __builtin_offsetof(type, member)
#else
#define offsetof(type, member) ((size_t)__INTADDR__(&((type *)0)->member))
#endif
