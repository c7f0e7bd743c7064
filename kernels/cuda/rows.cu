// Operations on each row by itself. A null pointer leaves its term out, and `output` may be `input`.

// output[row] = factor * activate(input[(row + 1) * step - 1] + nodes[owners[row]]) + addend[row % addend_rows]
// A thread for each four columns.
KERNEL combine(float* output, const float* input, const float* nodes, const unsigned* owners, const float* addend,
               unsigned addend_rows, unsigned step, unsigned rows, unsigned width, unsigned relu, float factor) {
    const unsigned quads = (width + 3) / 4, row = thread_index() / quads;
    if (row >= rows) return;
    const Columns columns = columns_of(0, width, width, thread_index() % quads);
    Quad value = columns.load(input, (row + 1) * step - 1);
    const Quad last = addend ? columns.load(addend, row % addend_rows) : Quad{};
    if (nodes) value = scale_add(columns.load(nodes, owners[row]), 1.0f, value);
    if (relu) {
#pragma unroll
        for (unsigned i = 0; i < 4; i++) value.at[i] = fmaxf(value.at[i], 0.0f);
    }
    columns.store(output, row, scale_add(value, factor, last));
}

// The layer norm of `input + residual`. `lanes` threads for each row, which they read again from the cache.
KERNEL layer_norm(float* output, const float* input, const float* residual, const float* scale, const float* shift,
                  unsigned rows, unsigned width, unsigned lanes, float epsilon) {
    const unsigned row = thread_index() / lanes, rank = thread_index() % lanes;
    const unsigned quads = row < rows ? (width + 3) / 4 : 0;
    const auto read = [&](const Columns& columns) {
        return scale_add(columns.load(residual, row, residual != nullptr), 1.0f, columns.load(input, row));
    };

    float sum = 0.0f, squares = 0.0f;
    for (unsigned quad = rank; quad < quads; quad += lanes) {
        sum += dot(read(columns_of(0, width, width, quad)), {{1.0f, 1.0f, 1.0f, 1.0f}});
    }
    const float mean = group_sum(sum, lanes) / width;
    for (unsigned quad = rank; quad < quads; quad += lanes) {
        const Columns columns = columns_of(0, width, width, quad);
        const Quad value = read(columns);
#pragma unroll
        for (unsigned i = 0; i < 4; i++) {
            if (i < columns.count) squares += (value.at[i] - mean) * (value.at[i] - mean);
        }
    }
    const float inverse = rsqrtf(group_sum(squares, lanes) / width + epsilon);
    for (unsigned quad = rank; quad < quads; quad += lanes) {
        const Columns columns = columns_of(0, width, width, quad);
        const Quad factor = columns.load(scale, 0), offset = columns.load(shift, 0);
        Quad value = read(columns);
#pragma unroll
        for (unsigned i = 0; i < 4; i++) value.at[i] = (value.at[i] - mean) * inverse * factor.at[i] + offset.at[i];
        columns.store(output, row, value);
    }
}

// A thread for each value. The statistics repeat after `statistics` values.
KERNEL adaptive_norm(float* output, const float* input, const float* mean, const float* deviation, const float* scale,
                     const float* shift, unsigned count, unsigned statistics, unsigned width, float least) {
    const unsigned i = thread_index();
    if (i >= count) return;
    const float normal = (input[i] - mean[i % statistics]) / (deviation[i % statistics] + least);
    output[i] = normal * scale[i % width] + shift[i % width];
}

// A product with one column, which tensor cores cannot help. `lanes` threads for each row.
KERNEL project(float* output, const float* input, const float* weight, const float* bias, unsigned rows, unsigned width,
               unsigned lanes, unsigned accumulate, unsigned relu) {
    const unsigned row = thread_index() / lanes, rank = thread_index() % lanes;
    float sum = 0.0f;
    for (unsigned quad = rank; row < rows && 4 * quad < width; quad += lanes) {
        const Columns columns = columns_of(0, width, width, quad);
        sum += dot(columns.load(input, row), columns.load(weight, 0));
    }
    sum = group_sum(sum, lanes);
    if (row >= rows || rank != 0) return;
    sum += bias[0] + (accumulate ? output[row] : 0.0f);
    output[row] = relu ? fmaxf(sum, 0.0f) : sum;
}
