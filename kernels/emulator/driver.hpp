#pragma once

#include <unistd.h>

#include <functional>
#include <vector>

class Stream {
  public:
    void queue(std::function<void()> work) { pending.push_back(std::move(work)); }

    void drain() {
        for (const auto& work : pending) work();
        pending.clear();
    }

  private:
    std::vector<std::function<void()>> pending;
};

// Entry points that only have to succeed, and those that only have to give some handle.
#define NOTHING(name) \
    int name() { return 0; }
#define HANDLE(name)                          \
    int name(void** handle) {                 \
        *handle = reinterpret_cast<void*>(1); \
        return 0;                             \
    }
