// memcpy and memset are built in.
#pragma once
#include <stddef.h>

__device__ inline void *memmove(void *to, const void *from, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++) {
        const size_t at = to < from ? i : bytes - 1 - i;
        ((char *)to)[at] = ((const char *)from)[at];
    }
    return to;
}

__device__ inline int memcmp(const void *one, const void *other, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++)
        if (const int order = ((const unsigned char *)one)[i] - ((const unsigned char *)other)[i]) return order;
    return 0;
}

__device__ inline size_t strlen(const char *text)
{
    size_t length = 0;
    while (text[length]) length++;
    return length;
}

__device__ inline int strncmp(const char *one, const char *other, size_t most)
{
    for (; most && *one && *one == *other; most--) one++, other++;
    return most ? (unsigned char)*one - (unsigned char)*other : 0;
}

__device__ inline int strcmp(const char *one, const char *other)
{
    return ::strncmp(one, other, ~(size_t)0);
}

__device__ inline char *strcpy(char *to, const char *from)
{
    return (char *)::memcpy(to, from, ::strlen(from) + 1);
}
