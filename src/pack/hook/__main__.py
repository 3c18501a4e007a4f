"""Imports the modules that the arguments name, and prints the files of the packed libraries and runtime in use."""

import importlib
import sys

from . import load, loading

try:
    for module in sys.argv[1:]:
        importlib.import_module(module)
    if len(sys.argv) == 1:
        load()
except loading.Refusal as refusal:
    sys.exit(str(refusal))
for name in [*loading.LIBRARIES, *loading.RUNTIME]:
    print(f"{name} => {', '.join(loading.mapped(name)) or 'not loaded'}")
