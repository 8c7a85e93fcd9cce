"""Replaying a function on a GPU as a CUDA graph, which spares Python's time for each of its kernels."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Generic, ParamSpec, TypeVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_map_only

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_MOST_GRAPHS = 64  # each holds a copy of its inputs; further shapes run as plain calls


@dataclass(frozen=True)
class _Recording:
    graph: torch.cuda.CUDAGraph
    inputs: list[Any]
    outputs: Any


class Replayed(Generic[Arguments, Result]):
    """`function` may not draw at random, wait for the device, or depend on Python values but its arguments.

    The first call with some shapes runs as it is, which warms the libraries up. The second is recorded.
    """

    def __init__(self, function: Callable[Arguments, Result], device: torch.device) -> None:
        self._function, self._device = function, device
        self._stream = torch.cuda.Stream(device)
        self._pool = torch.cuda.graph_pool_handle()  # graphs never overlap, so they share their memory
        self._lock = threading.Lock()  # threads would share a recording's inputs
        self._seen: set[Hashable] = set()
        self._recordings: dict[Hashable, _Recording] = {}

    def __call__(self, *arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        leaves, _ = tree_flatten((arguments, options))
        key = tuple(each.shape if isinstance(each, Tensor) else each for each in leaves)
        with self._lock, torch.cuda.device(self._device):
            if key not in self._recordings:
                if key not in self._seen or len(self._recordings) >= _MOST_GRAPHS:
                    self._seen.add(key)
                    return self._on_own_stream(lambda: self._function(*arguments, **options))
                self._recordings[key] = self._record(
                    *tree_map_only(Tensor, torch.clone, (arguments, options))
                )
            recording = self._recordings[key]
            for kept, given in zip(recording.inputs, leaves, strict=True):
                if isinstance(kept, Tensor):
                    kept.copy_(given)
            recording.graph.replay()
            return tree_map_only(Tensor, torch.clone, recording.outputs)  # the next replay overwrites them

    def _record(self, arguments: Any, options: Any) -> _Recording:
        graph = torch.cuda.CUDAGraph()

        def recorded() -> Result:
            graph.capture_begin(self._pool, capture_error_mode="thread_local")
            try:
                return self._function(*arguments, **options)
            finally:
                graph.capture_end()

        return _Recording(graph, tree_flatten((arguments, options))[0], self._on_own_stream(recorded))

    def _on_own_stream(self, call: Callable[[], Result]) -> Result:
        """The default stream cannot be recorded, and libraries warm up for each stream."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            result = call()
        torch.cuda.current_stream().wait_stream(self._stream)
        return result
