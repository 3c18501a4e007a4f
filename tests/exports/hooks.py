"""EasyBuild hooks that keep it from downloading anything."""

import importlib


def start_hook() -> None:
    """Even CMakeMake would fetch config.guess."""
    for module, function in [
        ("easybuild.easyblocks.generic.configuremake", "obtain_config_guess"),
        ("easybuild.framework.easyblock", "download_file"),
    ]:
        setattr(importlib.import_module(module), function, lambda *_, **__: None)
