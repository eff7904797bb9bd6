// memcpy and memset are built in.
#pragma once
#include <stddef.h>

__device__ inline void *memmove(void *__to, const void *__from, size_t __bytes)
{
    for (size_t __i = 0; __i < __bytes; __i++) {
        const size_t __at = __to < __from ? __i : __bytes - 1 - __i;
        ((char *)__to)[__at] = ((const char *)__from)[__at];
    }
    return __to;
}

__device__ inline int memcmp(const void *__one, const void *__other, size_t __bytes)
{
    for (size_t __i = 0; __i < __bytes; __i++)
        if (const int __order = ((const unsigned char *)__one)[__i] - ((const unsigned char *)__other)[__i])
            return __order;
    return 0;
}

__device__ inline size_t strlen(const char *__text)
{
    size_t __length = 0;
    while (__text[__length]) __length++;
    return __length;
}

__device__ inline int strncmp(const char *__one, const char *__other, size_t __most)
{
    for (; __most && *__one && *__one == *__other; __most--) __one++, __other++;
    return __most ? (unsigned char)*__one - (unsigned char)*__other : 0;
}

__device__ inline int strcmp(const char *__one, const char *__other)
{
    return ::strncmp(__one, __other, ~(size_t)0);
}

__device__ inline char *strcpy(char *__to, const char *__from)
{
    return (char *)::memcpy(__to, __from, ::strlen(__from) + 1);
}
