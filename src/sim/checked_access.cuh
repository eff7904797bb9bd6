// Lets the simulator see every access of a user's kernel, since the host's memory is in the same process and would not
// fault. The kernel is compiled as for ThreadSanitizer, and these functions stand in for its runtime.

extern "C" {
__attribute__((visibility("default"))) sim_access_check kiln_sim_check;
__attribute__((visibility("default"))) void *__real_memcpy(void *, const void *, size_t),
    *__real_memset(void *, int, size_t);
}

// clang-format off
#define SIM_HOOK(Result, name, parameters, ...) \
    __attribute__((no_sanitize("thread"))) Result sim##name parameters asm(#name); \
    Result sim##name parameters { __VA_ARGS__; }
#define SIM_CHECK(address) if (kiln_sim_check) kiln_sim_check(address)
#define SIM_ACCESS(kind) SIM_HOOK(void, __tsan_##kind, (const void *address), SIM_CHECK(address))
#define SIM_ACCESSES(size) \
    SIM_ACCESS(read##size) SIM_ACCESS(write##size) SIM_ACCESS(unaligned_read##size) SIM_ACCESS(unaligned_write##size)
SIM_ACCESSES(1) SIM_ACCESSES(2) SIM_ACCESSES(4) SIM_ACCESSES(8) SIM_ACCESSES(16) SIM_ACCESSES(_range)
SIM_ACCESS(vptr_read) SIM_ACCESS(vptr_update)
SIM_HOOK(void, __tsan_init, ()) SIM_HOOK(void, __tsan_func_entry, ()) SIM_HOOK(void, __tsan_func_exit, ())

#define SIM_COPIES(prefix) \
    SIM_HOOK(void *, prefix##memcpy, (void *to, const void *from, size_t bytes), \
             if (bytes) { SIM_CHECK(to); SIM_CHECK(from); } return __real_memcpy(to, from, bytes)) \
    SIM_HOOK(void *, prefix##memset, (void *to, int value, size_t bytes), \
             if (bytes) { SIM_CHECK(to); } return __real_memset(to, value, bytes))
SIM_COPIES(__wrap_) SIM_COPIES(__tsan_)
    // clang-format on
