"""Interleaved timing, and the tables that report it."""

import contextlib
import multiprocessing
import os
import platform
import statistics
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from functools import partial
from importlib.metadata import version
from pathlib import Path
from unittest import mock

_THREAD_COUNTS = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS",
)


def take_turns(contenders: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """The median of what each contender measures, over rounds in which each has one turn."""
    results: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(1 + rounds):
        for name, turn in contenders.items():
            results[name].append(turn())
    return {name: statistics.median(series[1:]) for name, series in results.items()}  # the first warms up


def milliseconds(call: Callable[[], object], calls: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        call()
    return (time.perf_counter() - start) / calls * 1000


def medians(
    contenders: Mapping[str, Callable[[], object]], rounds: int = 15, calls: int = 1
) -> dict[str, float]:
    """Milliseconds a call: the median over rounds in which each contender in turn is called `calls` times."""
    return take_turns({name: partial(milliseconds, call, calls) for name, call in contenders.items()}, rounds)


@contextlib.contextmanager
def new_process(**environment: str) -> Iterator[Executor]:
    """A fresh interpreter, in which every library computes on one thread."""
    with (
        mock.patch.dict(os.environ, dict.fromkeys(_THREAD_COUNTS, "1"), **environment),
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process,
    ):
        yield process


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """As Markdown, ready for the docs."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in (header, ["-" * width for width in widths], *rows):
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) + " |")
    print()


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    names = (line.split(":")[1].strip() for line in lines if line.startswith("model name"))
    return f"{next(names, platform.processor())}, {os.cpu_count()} cores, torch {version('torch')}"
