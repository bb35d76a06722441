"""A second process that holds the compiler, because one that runs the simulator cannot compile.

The process starts at the first request, and stays for the next. It answers a repeated request from
memory.
"""

import atexit
import contextlib
import functools
import gc
import hashlib
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import TypeVar

from . import compilation
from .choice import VARIABLE
from .packing import pack, unpack

Answer = TypeVar("Answer")
_lock = threading.Lock()


class NoAnswerError(RuntimeError):
    """The question did not reach the compiler, or its task raised an exception."""


def ask(
    task: Callable[..., Answer], capability: str, function: FunctionType, *rest: object
) -> Answer:
    """`task(function, *rest)`, in a process that compiles for that compute capability."""
    try:
        request = pack(function, task, *rest)
    except Exception as error:
        raise NoAnswerError(
            f"{function.__name__} names something that cannot be compiled into it ({error})."
        ) from None
    with _lock:
        process = _process()
        assert process.stdin and process.stdout
        try:
            folders = [str(Path(folder).resolve()) for folder in sys.path]
            pickle.dump((folders, request, capability), process.stdin)
            process.stdin.flush()
            answer = pickle.load(process.stdout)
        except BaseException as error:  # even Ctrl-C: a late reply would be taken for the next one
            _stop(process)
            _process.cache_clear()
            if isinstance(error, EOFError | OSError | pickle.PickleError):
                raise NoAnswerError(
                    f"The compiler's process ended with status {process.returncode}. Run "
                    "`gpu-course doctor` to check the install."
                ) from None
            raise
    if isinstance(answer, NoAnswerError):
        raise answer
    return answer


@functools.cache
def _process() -> subprocess.Popen[bytes]:
    home = str(Path(__file__).parents[2])
    start = f"import sys; sys.path.append({home!r}); import {__name__} as w; w.serve()"
    process = subprocess.Popen(
        [sys.executable, "-P", "-c", start],
        env={**os.environ, VARIABLE: "none", "NUMBA_ENABLE_CUDASIM": "0"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )
    atexit.register(_stop, process)
    return process


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    with contextlib.suppress(OSError, ValueError):
        process.communicate()


def serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever the compiler prints must stay out of the answers
    gc.freeze()  # so that no collection searches Numba's modules again
    known: dict[tuple[bytes, str], object] = {}  # a request holds all that its kernel names
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        path, request, capability = pickle.load(sys.stdin.buffer)
        sys.path += [folder for folder in path if folder not in sys.path]
        key = hashlib.sha256(request).digest(), capability
        answer = known[key] if key in known else _answer(request, capability)
        if not isinstance(answer, NoAnswerError):
            known[key] = answer
        pickle.dump(answer, answers)
        answers.flush()


def _answer(request: bytes, capability: str) -> object:
    try:
        compilation.assume_gpu(capability)  # before `unpack`, which may compile a helper
        function, task, *rest = unpack(request)
        return task(function, *rest)
    except RuntimeError as error:
        return NoAnswerError(str(error))
    except Exception as error:
        return NoAnswerError(f"The kernel cannot be rebuilt for the compiler: {error!r}")
