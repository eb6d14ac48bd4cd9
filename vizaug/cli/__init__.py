"""The `vizaug` command. Heavy imports are deferred until after parsing, so that `--help` is instant."""

import os
import sys
from collections.abc import Sequence

from vizaug.cli import app, apply, audit
from vizaug.core.errors import InputError

_COMMANDS = {"apply": apply.build_parser, "audit": audit.build_parser}


def main(arguments: Sequence[str] | None = None) -> None:
    # A user's pipeline or plugin may import Albumentations, which would then ask PyPI for its newest version.
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
    words = list(sys.argv[1:] if arguments is None else arguments)
    parser = _COMMANDS[words.pop(0)]() if words and words[0] in _COMMANDS else app.build_parser()
    options = parser.parse_args(words)
    try:
        status = options.run(options)
    except InputError as error:
        parser.exit(2, f"{parser.prog}: error: {error}\n")
    except KeyboardInterrupt:
        status = 130
    except (MemoryError, RuntimeError) as error:
        from vizaug.core.memory import out_of_memory_message

        if (message := out_of_memory_message(error)) is None:
            raise
        parser.exit(2, f"{parser.prog}: error: {message}\n")
    if status:
        sys.exit(status)
