// How threads share a row. Each holds four neighbouring columns, which are one 16-byte access where the width allows.
//
// No thread returns before a shuffle: one with no work goes through the motions on zero columns. Warps therefore stay
// whole, and every shuffle names all 32 lanes.

constexpr unsigned BLOCK = 128;
constexpr unsigned WHOLE_WARP = 0xffffffffu;
constexpr float LOWEST = -3.0e38f;

#define KERNEL extern "C" __global__ __launch_bounds__(BLOCK) void

struct Quad {
    float at[4];
};

// Up to four columns of any row of a matrix.
struct Columns {
    unsigned first, count, width;
    bool aligned;

    // Columns that it does not have, and all of them unless `live`, read as zero.
    __device__ __forceinline__ Quad load(const float* matrix, unsigned row, bool live = true) const {
        Quad quad = {};
        if (!live || count == 0) return quad;
        const float* from = matrix + size_t(row) * width + first;
        if (aligned) {
            const float4 four = *reinterpret_cast<const float4*>(from);
            return {{four.x, four.y, four.z, four.w}};
        }
#pragma unroll
        for (unsigned i = 0; i < 4; i++) {
            if (i < count) quad.at[i] = from[i];
        }
        return quad;
    }

    __device__ __forceinline__ void store(float* matrix, unsigned row, const Quad& quad) const {
        if (count == 0) return;
        float* to = matrix + size_t(row) * width + first;
        if (aligned) {
            *reinterpret_cast<float4*>(to) = float4{quad.at[0], quad.at[1], quad.at[2], quad.at[3]};
            return;
        }
#pragma unroll
        for (unsigned i = 0; i < 4; i++) {
            if (i < count) to[i] = quad.at[i];
        }
    }
};

// The `index`th four of the `size` columns from `start`, which is a multiple of `size`, as `width` is.
__device__ __forceinline__ Columns columns_of(unsigned start, unsigned size, unsigned width, unsigned index) {
    const unsigned left = 4 * index < size ? size - 4 * index : 0;
    return {start + 4 * index, left < 4 ? left : 4, width, size % 4 == 0};
}

__device__ __forceinline__ unsigned thread_index() {
    return blockIdx.x * BLOCK + threadIdx.x;
}

// Over each aligned group of `lanes` threads, a power of two up to 32. Every thread gets its group's sum.
__device__ __forceinline__ float group_sum(float value, unsigned lanes) {
    for (unsigned distance = lanes / 2; distance > 0; distance /= 2) {
        value += __shfl_xor_sync(WHOLE_WARP, value, distance);
    }
    return value;
}

__device__ __forceinline__ float dot(const Quad& a, const Quad& b) {
    return a.at[0] * b.at[0] + a.at[1] * b.at[1] + a.at[2] * b.at[2] + a.at[3] * b.at[3];
}

// `a * factor + b`.
__device__ __forceinline__ Quad scale_add(const Quad& a, float factor, const Quad& b = {}) {
    Quad sum;
#pragma unroll
    for (unsigned i = 0; i < 4; i++) sum.at[i] = a.at[i] * factor + b.at[i];
    return sum;
}
