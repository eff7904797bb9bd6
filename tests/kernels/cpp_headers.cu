#include <array>
#include <cmath>
#include <limits>
#include <tuple>
#include <type_traits>
#include <utility>

#include "expect.cuh"

using namespace std;

template <class T, std::enable_if_t<std::is_floating_point_v<T>, int> = 0> __device__ T largest(T)
{
    return std::numeric_limits<T>::max();
}

template <size_t... I> __device__ int total(const std::array<int, 3> &a, std::index_sequence<I...>)
{
    return (std::get<I>(a) + ...);
}

__global__ void check(int *failed_line)
{
    const int t = threadIdx.x;
    static_assert(is_same<make_unsigned_t<conditional_t<true, int, char>>, unsigned>::value);
    std::array<int, 3> a = {t, 1, 2};
    std::swap(a[0], a[2]);
    auto [first, second] = std::make_pair(std::move(a[2]), 0.5f);
    EXPECT(first == t && a.size() == 3 && total(a, std::make_index_sequence<3>()) == t + 3);
    EXPECT(largest(second) == 0x1.fffffep127f && sqrt(second * 8) == 2 && !isnan(second));
    EXPECT(std::get<1>(std::make_tuple(1, t)) == t);
}
