// Stands in for libcuda, so that the whole CUDA back end runs in tests. It is as unforgiving as it can cheaply be:
// a stream does nothing until it is waited for, new memory is not a number, and a buffer ends at a page that faults.
#include "driver.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <tuple>
#include <utility>

#include "warp.hpp"

// In the order of `SOURCE` in compile.rs.
#include "../cuda/lanes.cuh"
#include "../cuda/rows.cu"
#include "../cuda/attention.cu"

namespace {

constexpr size_t PAGE = 4096;
constexpr int INVALID_VALUE = 1, NO_DEVICE = 100, NOT_FOUND = 500, LAUNCH_FAILED = 719;

std::mutex memory_lock;
std::map<char*, size_t> buffers, pinned;

// Tests choose a broken GPU with EMULATED_FAULT.
bool has_fault(const std::string& fault) {
    const char* chosen = std::getenv("EMULATED_FAULT");
    return chosen && fault == chosen;
}

size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

bool is_pinned(const char* address) {
    const std::lock_guard guard(memory_lock);
    return std::any_of(pinned.begin(), pinned.end(), [&](const auto& region) {
        return address >= region.first && address < region.first + region.second;
    });
}

// A launch copies its arguments.
using Binder = std::function<std::function<void()>(void**)>;

template <class... Parameters, size_t... I>
Binder binder(void (*kernel)(Parameters...), std::index_sequence<I...>) {
    return [=](void** arguments) {
        const std::tuple values(*static_cast<Parameters*>(arguments[I])...);
        return [=] { std::apply(kernel, values); };
    };
}

template <class... Parameters>
Binder binder(void (*kernel)(Parameters...)) {
    return binder(kernel, std::index_sequence_for<Parameters...>{});
}

#define ENTRY(name) {#name, binder(name)}
const std::map<std::string, Binder> kernels = {
    ENTRY(combine),         ENTRY(layer_norm),   ENTRY(adaptive_norm),      ENTRY(project),
    ENTRY(graph_attention), ENTRY(edge_weights), ENTRY(sequence_attention),
};

}  // namespace

extern "C" {

NOTHING(cuDevicePrimaryCtxRelease_v2)
NOTHING(cuCtxSetCurrent)
NOTHING(cuEventSynchronize)
NOTHING(cuEventDestroy_v2)
NOTHING(cuMemPoolSetAttribute)
NOTHING(cuModuleUnload)
HANDLE(cuDevicePrimaryCtxRetain)
HANDLE(cuCtxGetCurrent)
HANDLE(cuEventCreate)
HANDLE(cuDeviceGetDefaultMemPool)
HANDLE(cuModuleLoadData)

int cuInit(unsigned) { return has_fault("no-device") ? NO_DEVICE : 0; }

int cuGetErrorString(int, const char** text) {
    *text = "emulated failure";
    return 0;
}

int cuDeviceGet(int* device, int) { return *device = 0; }

int cuDeviceGetName(char* name, int length, int) {
    std::snprintf(name, length, "emulated GPU");
    return 0;
}

int cuDeviceGetAttribute(int* value, int attribute, int) {
    constexpr int MAJOR = 75, MINOR = 76, MEMORY_POOLS = 115;
    *value = attribute == MAJOR ? (has_fault("old") ? 7 : 8) : attribute == MEMORY_POOLS;
    return attribute == MAJOR || attribute == MINOR || attribute == MEMORY_POOLS ? 0 : INVALID_VALUE;
}

int cuStreamCreate(Stream** stream, unsigned) {
    *stream = new Stream;
    return 0;
}

int cuStreamSynchronize(Stream* stream) {
    stream->drain();
    // The GPU works until a file by this name appears.
    const char* trigger = std::getenv("EMULATED_FAILURE_FILE");
    return trigger && access(trigger, F_OK) == 0 ? LAUNCH_FAILED : 0;
}

int cuStreamDestroy_v2(Stream* stream) {
    stream->drain();
    delete stream;
    return 0;
}

int cuMemHostAlloc(char** address, size_t bytes, unsigned) {
    const std::lock_guard guard(memory_lock);
    pinned[*address = static_cast<char*>(std::malloc(bytes))] = bytes;
    return 0;
}

int cuMemFreeHost(char* address) {
    const std::lock_guard guard(memory_lock);
    pinned.erase(address);
    std::free(address);
    return 0;
}

int cuMemAllocAsync(char** address, size_t bytes, Stream*) {
    const size_t room = round_up(bytes, PAGE);
    char* start = static_cast<char*>(mmap(nullptr, room + PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    if (start == MAP_FAILED || mprotect(start, room, PROT_READ | PROT_WRITE) != 0) fail("out of memory");
    std::memset(start, 0xff, room);
    const std::lock_guard guard(memory_lock);
    buffers[*address = start + room - round_up(bytes, alignof(float4))] = bytes;
    return 0;
}

int cuMemFreeAsync(char* address, Stream* stream) {
    stream->queue([=] {
        const std::lock_guard guard(memory_lock);
        const size_t bytes = buffers.at(address), padded = round_up(bytes, alignof(float4)), room = round_up(bytes, PAGE);
        if (std::any_of(address + bytes, address + padded, [](char byte) { return byte != char(0xff); })) {
            fail("a kernel wrote past the end of a buffer");
        }
        buffers.erase(address);
        munmap(address + padded - room, room + PAGE);
    });
    return 0;
}

int cuMemcpyHtoDAsync_v2(char* to, const char* from, size_t bytes, Stream* stream) {
    if (!is_pinned(from)) fail("an upload from pageable memory, which would not overlap with kernels");
    stream->queue([=] { std::memcpy(to, from, bytes); });
    return 0;
}

// A copy to pageable memory returns when it is done.
int cuMemcpyDtoHAsync_v2(float* to, const float* from, size_t bytes, Stream* stream) {
    stream->drain();
    std::memcpy(to, from, bytes);
    if (has_fault("wrong")) to[0] += 1.0f;
    return 0;
}

int cuModuleGetFunction(const Binder** function, void*, const char* name) {
    const auto found = kernels.find(name);
    if (found == kernels.end()) return NOT_FOUND;
    *function = &found->second;
    return 0;
}

int cuLaunchKernel(const Binder* function, unsigned blocks, unsigned blocks_y, unsigned blocks_z, unsigned threads,
                   unsigned threads_y, unsigned threads_z, unsigned, Stream* stream, void** arguments, void**) {
    if (blocks == 0 || threads != BLOCK || blocks_y * blocks_z * threads_y * threads_z != 1) return INVALID_VALUE;
    stream->queue([blocks, kernel = (*function)(arguments)] {
        // Backwards, since a kernel may not count on any order.
        for (blockIdx.x = blocks; blockIdx.x-- > 0;) {
            for (unsigned first = 0; first < BLOCK; first += Warp::LANES) Warp::current().run(first, kernel);
        }
    });
    return 0;
}
}
