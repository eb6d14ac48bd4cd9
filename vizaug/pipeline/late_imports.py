"""How `pipe.save`, `pipe.to_code` and a `Run`'s notebook display reach the code that does their work.

`recipes`, `interop` and `render` are built on `pipeline`, so importing them here would make a cycle, and
would load file-format and plotting libraries into every training job. Each function is named as a string
instead, and its module is imported when it is first called. Nothing else in `pipeline` depends on them.
"""

import pkgutil
from collections.abc import Callable
from typing import Any


def _import_on_call(name: str) -> Callable[..., Any]:
    return lambda *args: pkgutil.resolve_name(name)(*args)


save_recipe = _import_on_call("vizaug.recipes.json_format:save_recipe")
export_code = _import_on_call("vizaug.interop.exporting:export_for_sample")
run_mimebundle = _import_on_call("vizaug.render.notebook:run_mimebundle")
