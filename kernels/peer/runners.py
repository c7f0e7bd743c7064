"""The ways to run the peer. Each takes inputs in the host's memory, and leaves its outputs there."""

import copy
import importlib.util
import logging
from collections.abc import Callable

import torch
from torch import Tensor, nn

from .case import Case

Runner = Callable[[list[Tensor]], list[Tensor]]


def device(backend: str) -> str:
    return "cuda" if backend == "cuda" else "cpu"


def eager(module: Callable[..., list[Tensor]], backend: str) -> Runner:
    def run(inputs: list[Tensor]) -> list[Tensor]:
        with torch.no_grad(), torch.autocast("cpu", torch.bfloat16, enabled=backend == "bf16"):
            outputs = module(*(values.to(device(backend), non_blocking=True) for values in inputs))
            return [output.cpu() for output in outputs]

    return run


def compiled(module: nn.Module, case: Case, backend: str) -> Runner:
    """Compiled once for any number of hosts and edges, with the weights frozen and packed."""
    run = eager(torch.compile(copy.deepcopy(module), fullgraph=True, options={"freezing": True}), backend)
    example = [values.to(device(backend)) for values in case.slices(4096)[0]]
    for (per, _), values in zip(case.inputs, example, strict=True):
        if per != "graph":
            torch._dynamo.maybe_mark_dynamic(values, 0)
    run(example)
    return run


def onnx(module: nn.Module, case: Case, backend: str) -> Runner:
    import onnxruntime  # type: ignore[import-untyped]

    hosts, edges = torch.export.Dim("hosts"), torch.export.Dim("edges")
    sizes = [None if per == "graph" else {0: hosts if per == "host" else edges} for per, _ in case.inputs]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    example = tuple(case.slices(256)[0])
    program = torch.onnx.export(copy.deepcopy(module).cpu(), example, dynamic_shapes=sizes, dynamo=True, verbose=False)
    assert program is not None
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 3
    provider = "CUDAExecutionProvider" if backend == "cuda" else "CPUExecutionProvider"
    session = onnxruntime.InferenceSession(program.model_proto.SerializeToString(), options, providers=[provider])
    names = [argument.name for argument in session.get_inputs()]

    def run(inputs: list[Tensor]) -> list[Tensor]:
        outputs = session.run(None, {name: values.numpy() for name, values in zip(names, inputs, strict=True)})
        return [torch.from_numpy(output) for output in outputs]

    return run


def available(backend: str) -> list[str]:
    """ONNX Runtime has no bf16 product on the CPU, and its usual package has no CUDA."""
    has_onnx = backend == "f32"
    if backend == "cuda" and importlib.util.find_spec("onnxruntime"):
        has_onnx = "CUDAExecutionProvider" in importlib.import_module("onnxruntime").get_available_providers()
    return ["eager", "compile"] + (["onnx"] if has_onnx else [])


def prepare(mode: str, case: Case, backend: str) -> Runner:
    module = case.module().eval().requires_grad_(False).to(device(backend))
    return (
        eager(module, backend) if mode == "eager" else {"compile": compiled, "onnx": onnx}[mode](module, case, backend)
    )
