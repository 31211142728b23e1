"""Loading the Python functions that `--tools` names."""

import importlib
import importlib.util
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from types import ModuleType

from ingot_ref.errors import FormatError, listing
from ingot_ref.hosts.scripted import StaticToolHost


def load_tools(sources: Iterable[str]) -> StaticToolHost:
    tools: dict[str, Callable[..., object]] = {}
    for source in dict.fromkeys(sources):
        try:
            table = getattr(_import(source), "TOOLS", None)
        except (Exception, SystemExit) as error:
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


def _import(source: str) -> ModuleType:
    """As `python FILE` or `python -m MODULE` would find it and its neighbours."""
    is_file = source.endswith(".py")
    sys.path.insert(0, os.path.abspath(os.path.dirname(source) if is_file else "."))
    if not is_file:
        return importlib.import_module(source)
    # A name of its own, so that a file called `types.py` or `http.py` hides nothing.
    name = f"ingot_tools_{len(sys.modules)}"
    spec = importlib.util.spec_from_file_location(name, source)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
