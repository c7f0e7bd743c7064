"""Times Spoor and the peer on the same work, one after the other, and checks that their answers agree."""

import argparse
import json
import math
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import torch

from . import runners
from .case import Case, Shape, ask

# The largest error as a share of the largest value. In the reduced precisions, both sides round.
TOLERANCE = {"f32": 1e-4, "cuda": 2e-2, "bf16": 1e-1}
# The peer is also given the graph in slices, which keep its work in the cache. These are edges times the width. Every
# way is tried on the first size.
SLICES = {"cpu": (1 << 20, 1 << 17, 1 << 23, sys.maxsize), "cuda": (sys.maxsize, 1 << 24, 1 << 27)}
# Only the ways that take at most this many times the fastest one's time are tried further.
NEAR = 1.25
# Where a pass will take more seconds than this, only the way that won on the first graph is run.
PATIENCE = 10.0


@dataclass(frozen=True, order=True)
class Timing:
    ms: float
    mode: str
    edges: int

    def __str__(self) -> str:
        return self.mode + ("" if self.edges == sys.maxsize else f", slices of {self.edges} edges")


Result = TypeVar("Result")


def best_seconds(budget: float, work: Callable[[], Result]) -> tuple[float, Result]:
    start, best = time.perf_counter(), math.inf
    while True:
        lap = time.perf_counter()
        result = work()
        best = min(best, time.perf_counter() - lap)
        if time.perf_counter() - start >= budget:
            return best, result


class Peer:
    """One part of one model, made ready once in each way, for a small graph and then larger ones."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments = arguments
        self.runners: dict[str, runners.Runner] = {}
        self.leaders: list[Timing] = []
        self.first_edges = 0

    def fastest(self, case: Case) -> tuple[Timing, float]:
        """Also returns the worst difference from Spoor's answer."""
        # On a GPU passes are short, and the slices are too large to be tried on the first graph.
        results = self.try_leaders(case) if self.leaders and self.arguments.backend != "cuda" else self.try_all(case)
        return min(results)[0], max(difference for _, difference in results)

    def try_all(self, case: Case) -> list[tuple[Timing, float]]:
        backend = self.arguments.backend
        sizes = [values // case.width for values in SLICES[runners.device(backend)]]
        first, *others = dict.fromkeys(edges if edges < case.edges else sys.maxsize for edges in sizes)
        results = [self.time(case, mode, first) for mode in self.arguments.mode or runners.available(backend)]
        # Short passes cost nothing to try.
        near = [timing.mode for timing, _ in results if timing.ms < max(NEAR * min(results)[0].ms, 500)]
        results += [self.time(case, mode, edges) for mode in near for edges in others]
        self.leaders = sorted(timing for timing, _ in results if timing.ms <= NEAR * min(results)[0].ms)
        self.first_edges = case.edges
        return results

    def try_leaders(self, case: Case) -> list[tuple[Timing, float]]:
        slow = self.leaders[0].ms / 1e3 * case.edges / self.first_edges > PATIENCE
        # A way that took the first graph whole may do better on this one in slices of that size.
        ways = [
            (each.mode, edges) for each in self.leaders for edges in (min(each.edges, self.first_edges), each.edges)
        ]
        return [self.time(case, *way) for way in list(dict.fromkeys(ways))[: 1 if slow else None]]

    def time(self, case: Case, mode: str, edges: int) -> tuple[Timing, float]:
        if mode not in self.runners:
            self.runners[mode] = runners.prepare(mode, case, self.arguments.backend)
        run, slices = self.runners[mode], case.slices(edges)
        if self.arguments.backend == "cuda":
            # Spoor has to copy its inputs to page-locked memory. The peer finds them there.
            slices = [[values.pin_memory() for values in inputs] for inputs in slices]
            for inputs in slices:
                run(inputs)
        else:
            run(slices[0] if len(slices) > 1 or case.spoor_ms < 500 else case.slices(2048)[0])
        best, answers = best_seconds(self.arguments.seconds, lambda: [run(inputs) for inputs in slices])
        timing, difference = Timing(best * 1e3, mode, edges), case.difference(answers)
        print(f"  {case.shape.part}, {case.shape}: {timing}: {timing.ms:.1f} ms", file=sys.stderr)
        if not difference <= TOLERANCE[self.arguments.backend]:
            sys.exit(f"{case.shape.part}, {case.shape}: the peer ({timing}) and Spoor differ by {difference:.1e}")
        return timing, difference


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="kernels/compare", description=__doc__)
    parser.add_argument("--binary", type=Path, required=True, help="spoor-kernel-check; the script builds it")
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each shape")
    parser.add_argument("--backend", choices=TOLERANCE, default="f32", help="a precision of the CPU, or the GPU")
    parser.add_argument("--part", action="append", choices=("attention", "forward", "layers", "embed"))
    parser.add_argument("--model", action="append", choices=("default", "large"))
    parser.add_argument("--nodes", action="append", type=int)
    parser.add_argument("--mode", action="append", choices=("eager", "compile", "onnx"), help="try only these")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=0.5, help="repeat each timing this long, and take the best")
    return parser.parse_args()


def main() -> None:
    arguments = parse()
    on_gpu = arguments.backend == "cuda"
    os.environ["RAYON_NUM_THREADS"] = str(arguments.threads)
    torch.set_num_threads(arguments.threads)
    torch.set_float32_matmul_precision("high" if on_gpu else "highest")
    limits: dict[str, float] = {}

    for part in arguments.part or (["forward"] if on_gpu else ["attention", "forward"]):
        for model in arguments.model or ["default", "large"]:
            shapes = [Shape(part, model, nodes) for nodes in sorted(arguments.nodes or [2400, 50_000])]
            if on_gpu and model == "default":
                shapes.append(Shape(part, model, 128, snapshots=256))
            peer = Peer(arguments)
            torch.compiler.reset()
            for shape in shapes:
                report(
                    Case(arguments.binary, shape, arguments.backend, arguments.seed, arguments.seconds), peer, limits
                )


def report(case: Case, peer: Peer, limits: dict[str, float]) -> None:
    timing, difference = peer.fastest(case)
    bounds = gpu_bounds(case) if peer.arguments.backend == "cuda" else cpu_bounds(case, peer.arguments, limits)
    limit = max(bounds, key=bounds.__getitem__)
    line = {
        "part": case.shape.part,
        "shape": str(case.shape),
        "spoor_ms": round(case.spoor_ms, 3),
        "peer_ms": round(timing.ms, 3),
        "limit_ms": round(bounds[limit] * 1e3, 3),
        "limit": limit,
        "peer": str(timing),
        "backend": peer.arguments.backend,
        "threads": peer.arguments.threads,
        "difference": difference,
    }
    text = (
        f"{case.shape.part}, {case.shape}: {case.spoor_ms:.1f} ms, {timing.ms / case.spoor_ms:.1f} times the peer"
        f" ({timing}), {bounds[limit] * 1e3 / case.spoor_ms:.0%} of the {limit} limit, within {difference:.0e}"
    )
    print(json.dumps(line) if peer.arguments.json else text, flush=True)


def cpu_bounds(case: Case, arguments: argparse.Namespace, limits: dict[str, float]) -> dict[str, float]:
    """The machine is measured again for each shape, and its best kept, since any disturbance can only slow it."""
    for name, speed in ask(arguments.binary, "limits", "--backend", arguments.backend).items():
        limits[name] = max(speed, limits.get(name, 0.0))
    print(
        f"  limits: {limits['flops'] / 1e9:.0f} GFLOP/s, {limits['bytes_per_second'] / 1e9:.0f} GB/s", file=sys.stderr
    )
    return {
        "arithmetic": case.operations() / limits["flops"],
        "memory": case.bytes_moved() / limits["bytes_per_second"],
    }


def gpu_bounds(case: Case) -> dict[str, float]:
    """From the speed of one large TF32 product, and of one large copy from page-locked memory."""
    square, pinned = torch.randn(8192, 8192, device="cuda"), torch.empty(1 << 28, dtype=torch.uint8, pin_memory=True)

    def on_gpu(work: Callable[[], object]) -> float:
        def finish() -> None:
            work()
            torch.cuda.synchronize()

        return best_seconds(0.2, finish)[0]

    return {
        "arithmetic": case.operations() / (2 * len(square) ** 3) * on_gpu(lambda: square @ square),
        "bus": case.bytes_moved() / len(pinned) * on_gpu(lambda: pinned.to("cuda")),
    }


if __name__ == "__main__":
    main()
