// Stands in for libcublasLt and libnvrtc. Products are column-major, and round their factors to TF32.
#include <algorithm>
#include <cstdint>
#include <cstring>

#include "driver.hpp"

namespace {

constexpr int INVALID_VALUE = 7, NOT_SUPPORTED = 15;

struct Layout {
    uint64_t rows, columns;
    int64_t stride;
};

struct Product {
    const float* bias = nullptr;
    uint32_t epilogue = 1;
};

float tf32(float value) {
    uint32_t bits;
    std::memcpy(&bits, &value, sizeof bits);
    bits = (bits + 0x1000) & ~0x1fffu;
    std::memcpy(&value, &bits, sizeof bits);
    return value;
}

}  // namespace

extern "C" {

HANDLE(nvrtcCreateProgram)
NOTHING(nvrtcCompileProgram)
NOTHING(nvrtcDestroyProgram)
NOTHING(nvrtcGetProgramLog)
NOTHING(nvrtcGetCUBIN)
int nvrtcGetProgramLogSize(void*, size_t* size) { return *size = 0; }
int nvrtcGetCUBINSize(void*, size_t* size) { return *size = 0; }

HANDLE(cublasLtCreate)
NOTHING(cublasLtDestroy)
HANDLE(cublasLtMatmulPreferenceCreate)
NOTHING(cublasLtMatmulPreferenceSetAttribute)
NOTHING(cublasLtMatmulPreferenceDestroy)

int cublasLtMatrixLayoutCreate(Layout** layout, int, uint64_t rows, uint64_t columns, int64_t stride) {
    *layout = new Layout{rows, columns, stride};
    return rows > 0 && columns > 0 && uint64_t(stride) >= rows ? 0 : INVALID_VALUE;
}

int cublasLtMatrixLayoutDestroy(Layout* layout) {
    delete layout;
    return 0;
}

int cublasLtMatmulDescCreate(Product** product, int, int) {
    *product = new Product;
    return 0;
}

int cublasLtMatmulDescDestroy(Product* product) {
    delete product;
    return 0;
}

int cublasLtMatmulDescSetAttribute(Product* product, int attribute, const void* value, size_t) {
    constexpr int TRANSPOSE_A = 3, TRANSPOSE_C = 5, EPILOGUE = 7, BIAS = 8;
    if (attribute == EPILOGUE) {
        product->epilogue = *static_cast<const uint32_t*>(value);
    } else if (attribute == BIAS) {
        product->bias = *static_cast<const float* const*>(value);
    } else if (attribute < TRANSPOSE_A || attribute > TRANSPOSE_C || *static_cast<const int*>(value) != 0) {
        return NOT_SUPPORTED;
    }
    return 0;
}

int cublasLtMatmulAlgoGetHeuristic(void*, void*, void*, void*, void*, void*, void*, int, void* result, int* count) {
    constexpr size_t RESULT_BYTES = 96;
    std::memset(result, 0, RESULT_BYTES);
    *count = 1;
    return 0;
}

int cublasLtMatmul(void*, const Product* product, const float* alpha, const float* a, const Layout* a_layout,
                   const float* b, const Layout* b_layout, const float* beta, const float* c, const Layout* c_layout,
                   float* d, const Layout* d_layout, void*, void*, size_t, Stream* stream) {
    const Layout A = *a_layout, B = *b_layout, C = *c_layout, D = *d_layout;
    if (A.columns != B.rows || D.rows != A.rows || D.columns != B.columns) return INVALID_VALUE;
    stream->queue([=, product = *product, alpha = *alpha, beta = *beta] {
        constexpr uint32_t RELU = 2, BIAS = 4;
        for (uint64_t column = 0; column < D.columns; column++) {
            std::vector<float> sums(D.rows);
            for (uint64_t term = 0; term < A.columns; term++) {
                const float factor = tf32(b[column * B.stride + term]);
                for (uint64_t row = 0; row < D.rows; row++) sums[row] += tf32(a[term * A.stride + row]) * factor;
            }
            for (uint64_t row = 0; row < D.rows; row++) {
                float value = alpha * sums[row] + (beta == 0.0f ? 0.0f : beta * c[column * C.stride + row]);
                if (product.epilogue & BIAS) value += product.bias[row];
                d[column * D.stride + row] = product.epilogue & RELU ? std::max(value, 0.0f) : value;
            }
        }
    });
    return 0;
}
}
