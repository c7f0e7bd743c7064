// Multi-head attention. A group of `lanes` threads takes one head of one item, so a head has at most 128 columns.
// Neighbouring groups take neighbouring heads, and a warp's loads are contiguous.

struct Head {
    unsigned item, index;
    bool live, leader;
    Columns columns;
};

__device__ __forceinline__ Head head_of(unsigned items, unsigned heads, unsigned size, unsigned lanes) {
    const unsigned group = thread_index() / lanes, rank = thread_index() % lanes;
    const bool live = group / heads < items;
    Columns columns = columns_of(group % heads * size, size, heads * size, rank);
    if (!live) columns.count = 0;
    return {group / heads, group % heads, live, live && rank == 0, columns};
}

// The rows `begin..end` that `node` attends over, and the row of the output that gets the result.
struct Segment {
    unsigned node, begin, end, target;
};

// Edges whose loads are in flight together.
constexpr unsigned STRIDE = 4;

// Scores, softmax and weighted sum of each segment, in one pass: the sums are rescaled whenever the maximum rises.
// Writes each edge's score, and the logarithm of each segment's softmax denominator.
//
// A hub is cut into many segments, which run side by side. Joining them is attention too, with their results as the
// values and their logarithms as the scores, so this kernel does that as well: without keys, it reads `scores`.
KERNEL graph_attention(float* output, float* logarithms, float* scores, const float* queries, const float* keys,
                       const float* values, const Segment* segments, unsigned count, unsigned heads, unsigned size,
                       unsigned lanes) {
    const Head head = head_of(count, heads, size, lanes);
    const Segment segment = head.live ? segments[head.item] : Segment{};
    const bool scoring = keys != nullptr;
    const Quad query = scale_add(head.columns.load(queries, segment.node, scoring), rsqrtf(float(size)));

    float most = LOWEST, total = 0.0f;
    Quad sum = {};
    for (unsigned first = segment.begin; __any_sync(WHOLE_WARP, first < segment.end); first += STRIDE) {
        Quad key[STRIDE], value[STRIDE];
        float score[STRIDE], highest = most;
#pragma unroll
        for (unsigned i = 0; i < STRIDE; i++) {
            key[i] = head.columns.load(keys, first + i, scoring && first + i < segment.end);
            value[i] = head.columns.load(values, first + i, first + i < segment.end);
        }
#pragma unroll
        for (unsigned i = 0; i < STRIDE; i++) {
            score[i] = scoring ? group_sum(dot(query, key[i]), lanes) : 0.0f;
            if (first + i < segment.end) {
                float* stored = scores + size_t(first + i) * heads + head.index;
                if (!scoring) score[i] = *stored;
                if (scoring && head.leader) *stored = score[i];
                highest = fmaxf(highest, score[i]);
            }
        }
        const float fade = __expf(most - highest);
        most = highest;
        total *= fade;
        sum = scale_add(sum, fade);
#pragma unroll
        for (unsigned i = 0; i < STRIDE; i++) {
            const float weight = first + i < segment.end ? __expf(score[i] - most) : 0.0f;
            total += weight;
            sum = scale_add(value[i], weight, sum);
        }
    }
    // The highest score adds 1, so only an empty segment is below it.
    total = fmaxf(total, 1.0f);
    head.columns.store(output, segment.target, scale_add(sum, 1.0f / total));
    if (head.leader) logarithms[size_t(segment.target) * heads + head.index] = most + logf(total);
}

// Each edge's share of its node's attention, averaged over heads. A thread for each edge.
KERNEL edge_weights(float* output, const float* scores, const float* logarithms, const unsigned* owners, unsigned edges,
                    unsigned heads) {
    const unsigned edge = thread_index();
    if (edge >= edges) return;
    const float *own = scores + size_t(edge) * heads, *node = logarithms + size_t(owners[edge]) * heads;
    float sum = 0.0f;
    for (unsigned head = 0; head < heads; head++) sum += __expf(own[head] - node[head]);
    output[edge] = sum / heads;
}

constexpr unsigned LONGEST_SEQUENCE = 12;

// A sequence's keys and values stay in registers while each of its `asking` queries goes over them.
KERNEL sequence_attention(float* __restrict__ output, const float* __restrict__ queries, const float* __restrict__ keys,
                          const float* __restrict__ values, unsigned sequences, unsigned length, unsigned asking,
                          unsigned heads, unsigned size, unsigned lanes) {
    const Head head = head_of(sequences, heads, size, lanes);
    Quad key[LONGEST_SEQUENCE], value[LONGEST_SEQUENCE];
#pragma unroll
    for (unsigned step = 0; step < LONGEST_SEQUENCE; step++) {
        key[step] = head.columns.load(keys, head.item * length + step, step < length);
        value[step] = head.columns.load(values, head.item * length + step, step < length);
    }
    for (unsigned asked = 0; asked < asking; asked++) {
        const unsigned row = head.item * asking + asked;
        const Quad query = scale_add(head.columns.load(queries, row), rsqrtf(float(size)));
        float score[LONGEST_SEQUENCE], most = LOWEST, total = 0.0f;
#pragma unroll
        for (unsigned step = 0; step < LONGEST_SEQUENCE; step++) {
            score[step] = step < length ? group_sum(dot(query, key[step]), lanes) : LOWEST;
            most = fmaxf(most, score[step]);
        }
        Quad sum = {};
#pragma unroll
        for (unsigned step = 0; step < LONGEST_SEQUENCE; step++) {
            const float weight = __expf(score[step] - most);
            total += weight;
            sum = scale_add(value[step], weight, sum);
        }
        head.columns.store(output, row, scale_add(sum, 1.0f / total));
    }
}
