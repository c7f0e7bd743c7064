// Runs CUDA kernels on the CPU. A warp is 32 coroutines, which take turns up to their next shuffle or vote.
#pragma once

#include <ucontext.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <vector>

[[noreturn]] inline void fail(const char* reason) {
    std::fprintf(stderr, "CUDA emulator: %s\n", reason);
    std::abort();
}

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(threads)
#define __expf expf

struct alignas(16) float4 {
    float x, y, z, w;
};

inline float rsqrtf(float value) { return 1.0f / std::sqrt(value); }

inline thread_local struct {
    unsigned x;
} blockIdx, threadIdx;

class Warp {
  public:
    static constexpr unsigned LANES = 32;

    static Warp& current() {
        thread_local Warp warp;
        return warp;
    }

    // The threads from `first` on of the current block.
    void run(unsigned first, const std::function<void()>& kernel) {
        body = &kernel;
        for (unsigned finished = 0; finished < LANES; round++) {
            for (lane = 0; lane < LANES; lane++) {
                threadIdx.x = first + lane;
                swapcontext(&scheduler, &lanes[lane]);
            }
            finished = ended;
            ended = 0;
            if (finished % LANES != 0) fail("some threads of a warp returned while others waited for them");
        }
    }

    // Gives a value to the warp, and returns those of all the lanes.
    const float* exchange(unsigned mask, float value) {
        if (mask != 0xffffffffu) fail("only whole warps are emulated");
        float* values = offered[round % 2];
        values[lane] = value;
        swapcontext(&lanes[lane], &scheduler);
        return values;
    }

    unsigned lane = 0;

  private:
    static constexpr size_t STACK = 64 << 10;

    Warp() : stacks(LANES * STACK) {
        for (unsigned i = 0; i < LANES; i++) {
            getcontext(&lanes[i]);
            lanes[i].uc_stack = {&stacks[i * STACK], 0, STACK};
            makecontext(&lanes[i], serve, 0);
        }
    }

    static void serve() {
        for (Warp& warp = current();;) {
            (*warp.body)();
            warp.ended++;
            swapcontext(&warp.lanes[warp.lane], &warp.scheduler);
        }
    }

    std::vector<char> stacks;
    ucontext_t scheduler, lanes[LANES];
    const std::function<void()>* body = nullptr;
    // Lanes that are a turn ahead write to the other row.
    float offered[2][LANES];
    unsigned round = 0, ended = 0;
};

inline float __shfl_xor_sync(unsigned mask, float value, unsigned distance) {
    Warp& warp = Warp::current();
    const float* values = warp.exchange(mask, value);
    return values[warp.lane ^ distance];
}

inline bool __any_sync(unsigned mask, bool vote) {
    const float* votes = Warp::current().exchange(mask, vote);
    for (unsigned lane = 0; lane < Warp::LANES; lane++) {
        if (votes[lane] != 0.0f) return true;
    }
    return false;
}
