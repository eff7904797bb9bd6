// Neighbouring elements that move in one access, or in 16-byte ones if there are more.
#pragma once
#include "types.cuh"

namespace kiln {

// Length is a power of two. The address of a load or store must be a multiple of the pack's size, or of 16.
template <class Type, int Length> struct Pack {
    static constexpr int Bytes = Length * sizeof(Type), Words = (Bytes + 3) / 4;
    u32 word[Words]; // words, not elements, so that small elements share a register

    __device__ Type operator[](int i) const
    {
        if constexpr (sizeof(Type) == 8)
            return bit_cast<Type>(word[2 * i] | (u64)word[2 * i + 1] << 32);
        else
            return bit_cast<Type>((Unsigned<sizeof(Type)>)(word[i * sizeof(Type) / 4] >> (i * sizeof(Type) % 4 * 8)));
    }

    __device__ void set(int i, Type value)
    {
        const auto bits = bit_cast<Unsigned<sizeof(Type)>>(value);
        if constexpr (sizeof(Type) == 8) {
            word[2 * i] = (u32)bits;
            word[2 * i + 1] = (u32)(bits >> 32);
        } else {
            const int at = i * sizeof(Type) / 4, shift = i * sizeof(Type) % 4 * 8;
            word[at] = (word[at] & ~(~0u >> (32 - 8 * sizeof(Type)) << shift)) | (u32)bits << shift;
        }
    }

    __device__ static Pack narrowed(const Wide<Type> *item)
    {
        Pack pack = {};
#pragma unroll
        for (int i = 0; i < Length; i++)
            if constexpr (is_half<Type> && Length > 1)
                pack.word[i / 2] = floats_to_halves<same<Type, bf16>>(item[i & ~1], item[i | 1]);
            else
                pack.set(i, narrow<Type>(item[i]));
        return pack;
    }

    __device__ static Pack load(const Type *address)
    {
        if constexpr (Bytes <= 4)
            return {{*(const Unsigned<Bytes> *)address}};
        else if constexpr (Bytes == 8)
            return bit_cast<Pack>(*(const uint2 *)address);
        else {
            Pack pack;
#pragma unroll
            for (int k = 0; k < Words; k += 4) {
                const uint4 v = ((const uint4 *)address)[k / 4];
                pack.word[k] = v.x, pack.word[k + 1] = v.y, pack.word[k + 2] = v.z, pack.word[k + 3] = v.w;
            }
            return pack;
        }
    }

    // From global memory; or zeros, touching nothing, if it is not wanted. `Once`: nothing near will be read again.
    template <bool Once = false> __device__ static Pack load_if(bool wanted, const Type *address)
    {
        Pack pack = {};
#pragma unroll
        for (int k = 0; k < Words; k += 4)
            load_global_if<(Bytes < 16 ? Bytes : 16), Once>(wanted, pack.word + k, (const char *)address + 4 * k);
        return pack;
    }

    // To global memory.
    __device__ void store(Type *address) const
    {
        if constexpr (Bytes <= 4)
            *(Unsigned<Bytes> *)address = (Unsigned<Bytes>)word[0];
        else if constexpr (Bytes == 8)
            store_global((uint2 *)address, {word[0], word[1]});
        else {
#pragma unroll
            for (int k = 0; k < Words; k += 4)
                store_global((uint4 *)address + k / 4, {word[k], word[k + 1], word[k + 2], word[k + 3]});
        }
    }
};

// The block's dynamic shared memory, aligned to 16 bytes.
__device__ inline char *shared_memory()
{
    extern __shared__ uint4 kiln_shared[];
    return (char *)kiln_shared;
}

} // namespace kiln
