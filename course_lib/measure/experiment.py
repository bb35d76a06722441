"""An experiment is one function that yields samples, registered with the kernels that it times."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from .._fingerprint import fingerprint
from .results import Sample

_MAY_BE_ZERO = ("offset", "degrees", "carve_out", "streams", "stack_bytes")

Body = Callable[..., Iterator[Sample]]


@dataclass(frozen=True)
class Experiment:
    """`body` takes a `Gpu` to fit its sizes to; a CPU experiment's takes nothing.

    `labels` and `params` are what the chapters rely on, and what a recording must therefore hold.
    """

    name: str
    body: Body
    kernels: Sequence[Any]
    labels: Sequence[str]
    params: Sequence[str]
    on_cpu: bool

    def fingerprint(self) -> str:
        return fingerprint(self.kernels)

    def lacking(self, samples: Sequence[Sample]) -> str | None:
        """What these samples lack to be a result of this experiment, if anything."""
        for label in self.labels:
            if not any(sample.label == label for sample in samples):
                return f"no sample is labelled {label!r}"
        for sample in samples:
            for param in self.params:
                if param not in sample.params:
                    return f"a sample labelled {sample.label!r} has no {param!r}"
                if sample.params[param] == 0 and param not in _MAY_BE_ZERO:
                    return f"a sample labelled {sample.label!r} has {param!r} of zero"
        return None


EXPERIMENTS: dict[str, Experiment] = {}


def experiment(
    kernels: Iterable[Any], labels: Iterable[str], params: Iterable[str], on_cpu: bool = False
) -> Callable[[Body], Body]:
    def register(body: Body) -> Body:
        name = body.__name__
        EXPERIMENTS[name] = Experiment(name, body, [*kernels], [*labels], [*params], on_cpu)
        return body

    return register
