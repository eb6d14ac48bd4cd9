"""`vizaug apply`: writes an augmented copy of a data set."""

import argparse
from pathlib import Path

from vizaug.cli.data_arguments import add_data_arguments, open_data
from vizaug.cli.parsing import new_parser, non_negative_int, positive_int
from vizaug.cli.pipeline_arguments import add_pipeline_arguments, load_as_recipe


def build_parser() -> argparse.ArgumentParser:
    parser = new_parser(
        "vizaug apply",
        description="Writes an augmented copy of a data set. Run it again to resume.",
        epilog="The exit status is 1 if a file was skipped, and 2 if nothing could be done.",
    )
    add_data_arguments(parser, required=True)
    parser.add_argument("out", metavar="OUT", help="the output folder: a new one, or that of a run to resume")
    add_pipeline_arguments(parser, required=True, device_help="cpu", as_steps=True)
    parser.add_argument(
        "--copies",
        type=positive_int,
        default=1,
        metavar="N",
        help="augmented copies of each sample (default: 1)",
    )
    parser.add_argument("--seed", type=int, default=0, metavar="S", help="the random seed (default: 0)")
    parser.add_argument(
        "--workers",
        type=non_negative_int,
        default=1,
        metavar="N",
        help="worker processes; the outputs are the same for any number (default: 1)",
    )
    parser.add_argument(
        "--shard",
        type=_parse_shard,
        default=(0, 1),
        metavar="I/N",
        help="do only part I of N, counted from 0, to split a run over machines",
    )
    parser.add_argument(
        "--all-splits",
        action="store_true",
        help="also augment the validation and test splits, which are otherwise copied unchanged",
    )
    parser.set_defaults(run=_run)
    return parser


def _run(options: argparse.Namespace) -> int:
    from vizaug.cli.apply.job import ApplyJob
    from vizaug.cli.apply.runner import run_job
    from vizaug.core import devices
    from vizaug.pipeline.nesting import remove_steps

    device = devices.resolve_device(options.device or "cpu")
    recipe, data = load_as_recipe(options), open_data(options)
    assert data is not None
    job = ApplyJob(data, remove_steps(*recipe), options.copies, options.seed, options.all_splits, device)
    source, out = Path(options.data).expanduser(), Path(options.out).expanduser()
    return run_job(job, source, out, options.workers, options.shard)


def _parse_shard(text: str) -> tuple[int, int]:
    part, _, parts = text.partition("/")
    if not (part.isdecimal() and parts.isdecimal() and int(part) < int(parts)):
        raise argparse.ArgumentTypeError(f"must be I/N with I from 0 to N - 1, such as 0/4, not {text!r}")
    return int(part), int(parts)
