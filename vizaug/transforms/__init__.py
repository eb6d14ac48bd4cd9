"""The built-in transforms, with a module or a package for each family. Importing this registers them all."""

import importlib
import pkgutil

import vizaug.pipeline.compose  # noqa: F401  # registers Compose

for _module in pkgutil.walk_packages(__path__, f"{__name__}."):
    importlib.import_module(_module.name)
