"""One shape of work: Spoor's time and answer for it, and the same inputs for the peer."""

import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load
from torch import Tensor, nn

from .model import STEPS, Attention, Embed, Score

OUTPUTS = {
    "attention": ("embeddings", "attention"),
    "embed": ("embeddings", "logits", "behaviours"),
    "layers": ("logits", "behaviours", "attention"),
    "forward": ("logits", "behaviours", "attention"),
}
# Products that are done for each edge. The temporal encoder's are done for each step, and the rest for each host.
ON_EDGES = ("edge_input", "edge_hidden", "key", "behaviour", "neighbour_input")


def ask(binary: Path, *arguments: object) -> dict[str, Any]:
    answer: dict[str, Any] = json.loads(subprocess.check_output([binary, *map(str, arguments)]))
    return answer


@dataclass(frozen=True)
class Shape:
    part: str
    model: str
    nodes: int
    snapshots: int = 1

    def __str__(self) -> str:
        return f"{self.model}, {self.nodes} nodes" + (f", {self.snapshots} snapshots" if self.snapshots > 1 else "")


class Case:
    def __init__(self, binary: Path, shape: Shape, backend: str, seed: int, seconds: float) -> None:
        """Runs Spoor."""
        self.shape = shape
        with tempfile.TemporaryDirectory() as name:
            options = {**vars(shape), "backend": backend, "seed": seed, "seconds": seconds, "export": name}
            self.spoor_ms: float = ask(binary, "time", *(f"--{key}={value}" for key, value in options.items()))["ms"]
            export = Path(name)
            self.weights = load((export / "model.safetensors").read_bytes())
            self.pattern = np.fromfile(export / "pattern.f32", np.float32)
            offsets = torch.from_numpy(np.fromfile(export / "offsets.u32", np.uint32).astype(np.int64))
            self.expected = [np.fromfile(export / f"{output}.f32", np.float32) for output in OUTPUTS[shape.part]]
        self.width = self.weights["first.key.bias"].shape[1]
        self.degrees = offsets.diff().repeat(shape.snapshots)
        self.hosts, self.edges = len(self.degrees), int(self.degrees.sum())
        self.inputs = self.make_inputs()

    def module(self) -> nn.Module:
        if self.shape.part == "attention":
            return Attention()
        return Embed(self.weights) if self.shape.part == "embed" else Score(self.weights, self.shape.part == "forward")

    def make_inputs(self) -> list[tuple[str, Tensor]]:
        """The module's arguments, each with what it has a row for. They are those of inference/src/synthetic.rs."""
        starts = iter(range(0, 10_000, 1000))

        def matrix(per: str, *sizes: int) -> tuple[str, Tensor]:
            snapshots = 1 if per == "graph" else self.shape.snapshots
            rows = {"host": (self.hosts // snapshots,), "edge": (self.edges // snapshots,), "graph": ()}[per]
            values = torch.from_numpy(np.resize(np.roll(self.pattern, -next(starts)), rows + sizes))
            return per, values if snapshots == 1 else torch.cat([values] * snapshots)

        def inputs_of(layer: str) -> int:
            return self.weights[f"{layer}.weight"].shape[0]

        owners = ("owner", torch.repeat_interleave(self.degrees))
        if self.shape.part == "attention":
            return [matrix("host", self.width), matrix("edge", self.width), matrix("edge", self.width), owners]
        features, state = inputs_of("first.host_input"), inputs_of("second.own_input")
        inputs = [matrix("host", features), matrix("edge", inputs_of("first.edge_input"))]
        inputs += [matrix("graph", features), matrix("graph", features), owners]
        if self.shape.part != "embed":
            inputs += [matrix("host", state), matrix("edge", state)]
            inputs += [matrix("host", STEPS, self.width), matrix("graph", STEPS, self.width)]
        return inputs

    def slices(self, edges: int) -> list[list[Tensor]]:
        """The inputs, cut between hosts into runs of about this many edges."""
        offsets = [0, *self.degrees.cumsum(0).tolist()]
        bounds = [0]
        for host in range(self.hosts - 1):
            # A dimension of one would be compiled apart.
            if (
                offsets[host] - offsets[bounds[-1]] >= edges
                and host - bounds[-1] > 1
                and offsets[host] + 1 < self.edges
            ):
                bounds.append(host)

        def cut(per: str, values: Tensor, first: int, end: int) -> Tensor:
            if per == "graph":
                return values
            rows = values[first:end] if per == "host" else values[offsets[first] : offsets[end]]
            return rows - first if per == "owner" else rows.detach()

        spans = zip(bounds, [*bounds[1:], self.hosts], strict=True)
        return [[cut(per, values, first, end) for per, values in self.inputs] for first, end in spans]

    def difference(self, answers: list[list[Tensor]]) -> float:
        """From Spoor's answer: the largest error as a share of the largest value."""
        worst = []
        for index, expected in enumerate(self.expected):
            found = torch.cat([answer[index].float().flatten() for answer in answers]).numpy()
            worst.append(np.abs(found.reshape(self.shape.snapshots, -1) - expected).max() / np.abs(expected).max())
        return float(np.max(worst))

    def operations(self) -> float:
        """Multiplications and additions in products and in attention."""
        attention = 4.0 * self.edges * self.width
        if self.shape.part == "attention":
            return attention
        stages = {"embed": ("first",), "layers": ("first", "second")}.get(
            self.shape.part, ("first", "second", "temporal")
        )
        last = max(int(name.split(".")[1]) for name in self.weights if name.endswith(".expand.bias"))
        total = attention * min(len(stages), 2)
        for name, weight in self.weights.items():
            stage, *layer, product, kind = name.split(".")
            if kind != "weight" or stage not in stages:
                continue
            if stage != "temporal":
                rows = self.edges if product in ON_EDGES else self.hosts
            elif product == "pooled_input":
                rows = STEPS
            else:
                latest_only = product == "output" or (layer == [str(last)] and product not in ("key", "value"))
                rows = self.hosts * (1 if latest_only else STEPS)
            total += 2.0 * rows * weight.numel() + (
                4.0 * rows * STEPS * len(weight) if layer and product == "query" else 0
            )
        return total

    def bytes_moved(self) -> int:
        """Each input read once, and each output written once."""
        inputs = sum(values.nbytes for per, values in self.inputs if per != "owner")
        return inputs + sum(values.nbytes for values in self.expected) * self.shape.snapshots
