"""The same network as libs/detection/model, written for PyTorch's speed: one product for queries, keys and values,
fused attention, and only the latest step in the last encoder layer."""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.utils import scatter, softmax  # type: ignore[import-untyped]

HEADS = 8
STEPS = 12
DEVIATION_FLOOR = 0.25

Weights = dict[str, Tensor]
Layer = Callable[[Tensor], Tensor]


def linear(weights: Weights, *names: str) -> Layer:
    """Several names give their outputs side by side."""
    weight = torch.cat([weights[f"{name}.weight"] for name in names], dim=1)
    layer = nn.Linear(weight.shape[0], weight.shape[1], device="meta")
    layer.weight = nn.Parameter(weight.T.contiguous())
    layer.bias = nn.Parameter(torch.cat([weights[f"{name}.bias"][0] for name in names]))
    return layer


def norm(weights: Weights, name: str) -> Layer:
    layer = nn.LayerNorm(weights[f"{name}.scale"].shape[1])
    layer.weight, layer.bias = (nn.Parameter(weights[f"{name}.{part}"][0]) for part in ("scale", "shift"))
    return layer


class Attention(nn.Module):
    """What PyTorch Geometric's TransformerConv does between its products."""

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor, owners: Tensor) -> tuple[Tensor, Tensor]:
        nodes, size = queries.shape[0], queries.shape[1] // HEADS
        scores = (queries.index_select(0, owners) * keys).view(-1, HEADS, size).sum(-1) / math.sqrt(size)
        weights = softmax(scores.float(), owners, num_nodes=nodes)
        messages = (values.view(-1, HEADS, size) * weights.unsqueeze(-1)).flatten(1)
        return scatter(messages, owners, dim=0, dim_size=nodes), weights.mean(-1)


class GraphLayer(nn.Module):
    def __init__(self, weights: Weights, name: str) -> None:
        super().__init__()
        self.from_host = linear(weights, f"{name}.host_to_edge", f"{name}.query")
        self.edge_hidden = linear(weights, f"{name}.edge_hidden")
        self.key = linear(weights, f"{name}.key")
        self.attention = Attention()
        self.gathered = linear(weights, f"{name}.gathered")
        self.host_hidden = linear(weights, f"{name}.host_hidden")
        self.norm = norm(weights, f"{name}.norm")
        self.context = linear(weights, f"{name}.context")
        self.behaviour = linear(weights, f"{name}.behaviour")

    def forward(self, hosts: Tensor, edges: Tensor, owners: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        to_edge, queries = self.from_host(hosts).chunk(2, dim=1)
        edges = (edges + to_edge.index_select(0, owners)).relu_()
        edges = self.edge_hidden(edges).relu_() + edges
        keys = self.key(edges)
        gathered, attention = self.attention(queries, keys, edges, owners)
        hosts = hosts + self.gathered(gathered)
        hosts = self.norm(self.host_hidden(hosts).relu_() + hosts)
        behaviours = self.behaviour((keys + self.context(hosts).index_select(0, owners)).relu_() + edges)
        return hosts, edges, behaviours, attention


class EncoderLayer(nn.Module):
    def __init__(self, weights: Weights, name: str, last: bool) -> None:
        super().__init__()
        self.last = last
        self.attention_norm = norm(weights, f"{name}.attention_norm")
        self.project = linear(weights, *(f"{name}.{part}" for part in ("key", "value", "query")[: 2 if last else 3]))
        self.query = linear(weights, f"{name}.query")
        self.attended = linear(weights, f"{name}.attended")
        self.feed_forward_norm = norm(weights, f"{name}.feed_forward_norm")
        self.expand = linear(weights, f"{name}.expand")
        self.contract = linear(weights, f"{name}.contract")

    def forward(self, tokens: Tensor) -> Tensor:
        normed = self.attention_norm(tokens)
        if self.last:
            keys, values = self.project(normed).chunk(2, dim=2)
            tokens, queries = tokens[:, -1:], self.query(normed[:, -1]).unsqueeze(1)
        else:
            keys, values, queries = self.project(normed).chunk(3, dim=2)
        queries, keys, values = (x.view(-1, x.shape[1], HEADS, x.shape[2] // HEADS) for x in (queries, keys, values))
        attended = F.scaled_dot_product_attention(queries.transpose(1, 2), keys.transpose(1, 2), values.transpose(1, 2))
        tokens = tokens + self.attended(attended.transpose(1, 2).flatten(2))
        return tokens + self.contract(self.expand(self.feed_forward_norm(tokens)).relu_())


class TemporalEncoder(nn.Module):
    def __init__(self, weights: Weights) -> None:
        super().__init__()
        count = sum(name.startswith("temporal.") and name.endswith(".expand.bias") for name in weights)
        self.width = weights["temporal.norm.scale"].shape[1]
        self.host_input = linear(weights, "temporal.host_input")
        self.pooled_input = linear(weights, "temporal.pooled_input")
        self.layers = nn.Sequential(*(EncoderLayer(weights, f"temporal.{i}", i + 1 == count) for i in range(count)))
        self.norm = norm(weights, "temporal.norm")
        self.output = linear(weights, "temporal.output")
        angles = torch.arange(STEPS).unsqueeze(1) / torch.pow(10_000.0, torch.arange(0, self.width, 2) / self.width)
        self.positions = nn.Parameter(torch.stack([angles.sin(), angles.cos()], dim=2).flatten(1))

    def forward(self, history: Tensor, pooled: Tensor) -> Tensor:
        tokens = (self.host_input(history) + self.pooled_input(pooled)) * math.sqrt(self.width) + self.positions
        return self.output(self.norm(self.layers(tokens).flatten(1)))


class Embed(nn.Module):
    """Gives embeddings, logits and behaviours."""

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.scale = nn.Parameter(weights["first.adaptive_norm.scale"])
        self.shift = nn.Parameter(weights["first.adaptive_norm.shift"])
        self.host_input = linear(weights, "first.host_input")
        self.normalised_input = linear(weights, "first.normalised_input")
        self.edge_input = linear(weights, "first.edge_input")
        self.layer = GraphLayer(weights, "first")
        self.screen = linear(weights, "first.screen")

    def first_pass(self, hosts: Tensor, edges: Tensor, mean: Tensor, deviation: Tensor, owners: Tensor) -> list[Tensor]:
        normalised = (hosts - mean) / (deviation + DEVIATION_FLOOR) * self.scale + self.shift
        hosts = (self.host_input(hosts) + self.normalised_input(normalised)).relu_()
        return list(self.layer(hosts, self.edge_input(edges), owners))

    def forward(self, hosts: Tensor, edges: Tensor, mean: Tensor, deviation: Tensor, owners: Tensor) -> list[Tensor]:
        hosts, _, behaviours, _ = self.first_pass(hosts, edges, mean, deviation, owners)
        return [hosts, self.screen(hosts), behaviours]


class Score(nn.Module):
    """Gives logits, behaviours and attention."""

    def __init__(self, weights: Weights, temporal: bool) -> None:
        super().__init__()
        self.first = Embed(weights)
        self.host_input = linear(weights, "second.host_input")
        self.own_input = linear(weights, "second.own_input")
        self.edge_input = linear(weights, "second.edge_input")
        self.neighbour_input = linear(weights, "second.neighbour_input")
        self.temporal = TemporalEncoder(weights) if temporal else None
        self.layer = GraphLayer(weights, "second")
        self.verdict = linear(weights, "second.verdict")

    def forward(
        self,
        hosts: Tensor,
        edges: Tensor,
        mean: Tensor,
        deviation: Tensor,
        owners: Tensor,
        own: Tensor,
        neighbours: Tensor,
        history: Tensor,
        pooled: Tensor,
    ) -> list[Tensor]:
        first, edges, first_behaviours, first_attention = self.first.first_pass(hosts, edges, mean, deviation, owners)
        hosts = self.host_input(first) + self.own_input(own)
        edges = self.edge_input(edges) + self.neighbour_input(neighbours)
        if self.temporal is not None:
            hosts = hosts + self.temporal(history, pooled)
        hosts, _, behaviours, attention = self.layer(hosts.relu_(), edges, owners)
        logits = self.verdict(hosts) + self.first.screen(first)
        return [logits, behaviours + first_behaviours, (attention + first_attention) / 2]
