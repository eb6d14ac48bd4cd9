"""`vizaug audit`: measures what a pipeline does to a data set's labels."""

import argparse
import contextlib
import ctypes
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from vizaug.cli.data_arguments import add_data_arguments, open_data
from vizaug.cli.parsing import new_parser, positive_int
from vizaug.cli.pipeline_arguments import add_pipeline_arguments, load_unconverted, pipeline_title
from vizaug.core.errors import InputError

if TYPE_CHECKING:
    from vizaug.auditing.report import Report


def build_parser() -> argparse.ArgumentParser:
    parser = new_parser(
        "vizaug audit",
        description="Finds what a pipeline does wrong to images and labels, and names the step at fault.",
        epilog="Only the report goes to standard output. The exit status is 0 if there are at most warnings "
        "and notes, 1 if an error was found, and 2 for bad usage or input.",
    )
    add_data_arguments(parser, required=True)
    add_pipeline_arguments(parser, required=True, device_help="cpu, where every audit runs")
    parser.add_argument(
        "--draws",
        type=positive_int,
        default=200,
        metavar="N",
        help="how often to run the pipeline (default: 200)",
    )
    parser.add_argument("--seed", type=int, default=0, metavar="S", help="draw i uses S + i (default: 0)")
    parser.add_argument("--json", action="store_true", help="print JSON in place of the readable report")
    parser.add_argument(
        "--html",
        metavar="FILE",
        help="also write the report, with pictures of your data, as one self-contained file. It replaces "
        "only an HTML file or an empty one",
    )
    parser.set_defaults(run=_run)
    return parser


def _run(options: argparse.Namespace) -> int:
    if options.html is not None:
        _check_html_path(options)
    with _printing_to_stderr():
        report = _audit(options)

    from vizaug.auditing.reports import as_html, as_json, as_text
    from vizaug.io.writing import write_atomically

    text, encoding = as_json(report) if options.json else as_text(report), sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "replace").decode(encoding), flush=True)
    if options.html is not None:
        subject = f"{pipeline_title(options)} on {Path(options.data).expanduser().resolve().name}"
        write_atomically(options.html, as_html(report, subject).encode())
    return int(any(finding.severity == "error" for finding in report.findings))


def _audit(options: argparse.Namespace) -> "Report":
    from tqdm import tqdm

    from vizaug.auditing.auditor import Audit
    from vizaug.core import devices
    from vizaug.io.datasets.unfinished import UNFINISHED_PROBLEM

    if devices.resolve_device(options.device or "cpu") != "cpu":
        print("Note: the audit measures on the CPU, whatever --device says.")
    pipeline, data = load_unconverted(options), open_data(options)
    assert data is not None
    job = Audit(pipeline, data, draws=options.draws, seed=options.seed)
    # `disable=None` keeps the bar out of a log.
    with tqdm(total=1, leave=False, disable=None, bar_format="{percentage:3.0f}% {bar:30} {desc}") as bar:
        for share, status in job:
            bar.set_description_str(status, refresh=False)
            bar.update(share - bar.n)
    # Opening the data set has already warned of an unfinished folder.
    if problems := [problem for problem in data.problems if problem != UNFINISHED_PROBLEM]:
        print(f"Warning: files left out or in doubt: {len(problems):,}. The first is {problems[0]}")
    return job.report()


def _check_html_path(options: argparse.Namespace) -> None:
    """Fails early on a bad --html path. Any file might be an input, so only HTML files are replaced."""
    target = Path(os.path.realpath(Path(options.html).expanduser()))
    script = (options.pipeline or "").rpartition(":")[0]
    inputs = [options.data, options.recipe, options.labels, script, *options.plugin]
    try:
        if not target.parent.is_dir():
            raise InputError(f"{options.html}: Its folder does not exist. Make it, or choose another place.")
        if not target.exists():
            return
        if any(target == Path(os.path.realpath(Path(path).expanduser())) for path in inputs if path):
            raise InputError(f"{options.html}: It is an input of this audit. Name another file.")
        if not target.is_file() or (target.suffix.lower() not in (".html", ".htm") and target.stat().st_size):
            raise InputError(f"{options.html}: It exists and is no HTML file. Name another file.")
    except OSError as error:
        raise InputError(
            f"{options.html}: It cannot be written ({error.strerror}). Name another file."
        ) from None


@contextlib.contextmanager
def _printing_to_stderr() -> Iterator[None]:
    """Sends all that a pipeline prints to stderr, including output from compiled code and workers."""
    stdout = sys.__stdout__ or sys.stdout
    stdout.flush()
    saved_descriptor = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        stdout.flush()
        if os.name == "posix":
            ctypes.CDLL(None).fflush(None)  # or C's buffered output would end up in the report
        os.dup2(saved_descriptor, 1)
        os.close(saved_descriptor)
