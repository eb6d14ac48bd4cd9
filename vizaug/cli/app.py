"""`vizaug [DATA]`: parses the arguments of the app, and starts it."""

import argparse

from vizaug.cli.data_arguments import add_data_arguments, open_data
from vizaug.cli.parsing import new_parser
from vizaug.cli.pipeline_arguments import add_pipeline_arguments, pass_pipeline_to_app


def build_parser() -> argparse.ArgumentParser:
    parser = new_parser(
        "vizaug",
        description="See, tune and debug data augmentation in your browser, on DATA or on bundled samples.",
        epilog="Other commands, each with its own --help: `vizaug apply` writes an augmented copy of a data "
        "set, and `vizaug audit` checks a pipeline for faults.",
    )
    add_data_arguments(parser, required=False)
    parser.add_argument(
        "--port", type=_parse_port, metavar="N", help="the port (default: the first free one from 8501)"
    )
    parser.add_argument(
        "--host",
        type=_parse_host,
        metavar="H",
        help="the address to listen on (default: 127.0.0.1, this machine only). The app has no login",
    )
    parser.add_argument(
        "--classroom",
        action="store_true",
        help="listen on the local network, print the address to hand out, and give each visitor small limits",
    )
    add_pipeline_arguments(parser, required=False, device_help="a GPU if there is one")
    parser.set_defaults(run=_serve)
    return parser


def _serve(options: argparse.Namespace) -> None:
    from vizaug.cli.serve import serve

    data = open_data(options)
    pass_pipeline_to_app(options)
    host = options.host or ("0.0.0.0" if options.classroom else "127.0.0.1")
    serve(host, options.port, options.device, options.data, data, options.classroom)


def _parse_port(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= 65535):
        raise argparse.ArgumentTypeError(f"must be a number from 1 to 65535, not {text!r}")
    return int(text)


def _parse_host(text: str) -> str:
    if not text.strip():  # to Streamlit, no address means every interface
        raise argparse.ArgumentTypeError("must name an address, such as 127.0.0.1")
    return text
