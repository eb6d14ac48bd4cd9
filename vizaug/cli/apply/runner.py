"""Runs one shard of a job in worker processes, with a progress bar."""

import multiprocessing
import os
import sys
import threading
import warnings
from pathlib import Path
from typing import cast

from torch.utils.data import DataLoader, Dataset
from tqdm import tqdm

from vizaug.cli.apply.job import ApplyJob, SourceResult
from vizaug.cli.apply.locks import Shard
from vizaug.cli.apply.output_folder import OutputFolder
from vizaug.core.errors import InputError
from vizaug.core.text import format_list, pluralise
from vizaug.io.annotations.tables.reading import is_table_name
from vizaug.io.datasets.roles import ROLE_NAMES


def run_job(job: ApplyJob, source: Path, out: Path, workers: int, shard: tuple[int, int]) -> int:
    """Returns the exit status: 1 if any file was skipped."""
    source, resolved = source.resolve(), out.resolve()
    is_index = source.suffix.lower() in (".yaml", ".yml", ".json") or is_table_name(source.name)
    if resolved.is_relative_to(source.parent if is_index and source.is_file() else source):
        raise InputError(f"{out}: It lies inside DATA, which is never changed. Name a folder elsewhere.")
    opened = set(job.data.names)
    left_out = [problem for problem in job.data.problems if problem.name not in opened]
    # A table such as sample_submission.csv is no loss if the samples have their labels from elsewhere.
    has_labels = [entry.is_labelled for entry in job.data._entries if entry.split != "test"]
    spare = (
        {problem for problem in left_out if is_table_name(problem.name)}
        if has_labels and all(has_labels)
        else set()
    )
    skipped = [str(problem) for problem in left_out if problem not in spare]
    job.check_writable()
    for problem in sorted(spare):
        print(f"Warning: {problem}", file=sys.stderr)
    for reason in skipped:
        print(f"Skipped {reason}", file=sys.stderr)
    unsettled = [row for row in job.data.roles if not row.is_settled and row.role != "unused"]
    doubts = [
        f"{row.group} is read as {ROLE_NAMES[row.role].lower()}. {row.reason} If that is wrong, set `roles` "
        "in a labels file, and pass --labels."
        for row in unsettled
    ]
    for warning in (*doubts, *job.recipe_warnings()):
        print(f"Warning: {warning}", file=sys.stderr)
    try:
        with OutputFolder(out, job, Shard(*shard)) as folder:
            total, pending = len(folder.shard_indices), folder.pending()
            results = _result_loader(job, pending, workers)
            for result in tqdm(results, total=total, initial=total - len(pending), unit="sample"):
                for warning in result.warnings:
                    tqdm.write(f"Warning: {warning}", file=sys.stderr)
                folder.add(result)
                if result.failure:
                    skipped.append(result.failure)
                    tqdm.write(f"Skipped {result.failure}", file=sys.stderr)
            count, remaining = folder.finish()
    except OSError as error:
        raise InputError(
            f"{out}: It cannot be written ({error.strerror}). Mend that and run again to resume."
        ) from None
    except RuntimeError as error:
        # torch has no class for this error, and raises it from a signal handler, on any line above.
        if not str(error).startswith("DataLoader worker (pid"):
            raise
        raise InputError(
            "A worker process was killed, perhaps for lack of memory. Run the command again to resume, with "
            "fewer --workers if it happens again."
        ) from None
    if folder.kept:
        print(f"Kept as you edited them: {format_list(folder.kept)}.", file=sys.stderr)
    for name in folder.conflicts:
        skipped.append(name)
        print(
            f"Skipped {out / name}: It was edited, or is not this run's, so it is not replaced with its new "
            "version. Move or delete it, and run again.",
            file=sys.stderr,
        )
    print(f"{out} holds {count:,} outputs." + (f" Files skipped: {len(skipped):,}." if skipped else ""))
    if remaining:
        print(f"It is unfinished, with {pluralise(remaining, 'sample')} to do.")
    return 1 if skipped else 0


def _result_loader(job: ApplyJob, indices: list[int], workers: int) -> DataLoader[SourceResult]:
    # The workers write nothing themselves, so they may end at any moment.
    warnings.filterwarnings("ignore", "This DataLoader will create")
    workers = min(workers, len(indices)) if workers > 1 else 0
    return DataLoader(
        cast("Dataset[SourceResult]", job),
        batch_size=None,
        sampler=indices,
        num_workers=workers,
        worker_init_fn=_exit_with_parent,
        multiprocessing_context="spawn" if workers and job.device != "cpu" else None,
    )


def _exit_with_parent(_: int) -> None:
    """If the parent is killed, a worker would wait for ever to hand over a result that fills its pipe."""

    def watch() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
