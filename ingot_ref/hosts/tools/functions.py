"""Loads the Python functions that `--tools` names."""

import importlib
import importlib.util
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from types import ModuleType

from ingot_ref.errors import FormatError, listing
from ingot_ref.hosts.scripted import StaticToolHost


def load_tools(sources: Iterable[str]) -> StaticToolHost:
    """Return a tool host for the `TOOLS` dicts of these files or modules."""
    tools: dict[str, Callable[..., object]] = {}
    start = os.getcwd()  # A module may change it.
    for source in dict.fromkeys(sources):
        try:
            table = getattr(_import(source, start), "TOOLS", None)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            raise FormatError(f"--tools {source}: {type(error).__name__}: {error}") from None
        if not isinstance(table, Mapping) or not all(map(callable, table.values())):
            raise FormatError(
                f"--tools {source}: define TOOLS, a dict of tool names and their functions, "
                'such as `TOOLS = {"web.search": search}`'
            )
        if repeated := tools.keys() & table.keys():
            raise FormatError(f"--tools {source}: another module serves {listing(repeated)}")
        tools.update(table)
    return StaticToolHost(tools)


def _import(source: str, start: str) -> ModuleType:
    """Import a file or module, with the path that `python FILE` or `python -m MODULE` would use."""
    is_file = source.endswith(".py")
    path = os.path.join(start, source)
    sys.path.insert(0, os.path.dirname(path) if is_file else start)
    if not is_file:
        return importlib.import_module(source)
    # Use a unique module name, so that a file called `types.py` or `http.py` shadows nothing.
    name = f"ingot_tools_{len(sys.modules)}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
