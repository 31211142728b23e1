"""A test's settings, from its own arguments, else the command line, else the ini file."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager
from pathlib import Path
from typing import Annotated, Any

import click
import msgspec
import pytest

from ingot_conform.backend import DEFAULT_TIMEOUT, REFERENCE, Backend
from ingot_conform.compare.events import Mode
from ingot_conform.errors import CannotJudge
from ingot_conform.pytest_plugin import keys
from ingot_conform.suite.versions import NEWEST, RUNTIMES
from ingot_ref.errors import listing
from ingot_ref.io import files

_FOR_THE_RUN = ("backend", "worker", "timeout", "compare", "strict", "live", "spec")


class Settings(msgspec.Struct, frozen=True):
    folder: str
    """Where the backend runs."""
    backend: str | None = None
    worker: bool = False
    timeout: Annotated[float, msgspec.Meta(gt=0)] = DEFAULT_TIMEOUT
    compare: Mode = "bytes"
    strict: bool = False
    live: bool = False
    unsupported: tuple[str, ...] = ()
    spec: str = NEWEST

    def __post_init__(self) -> None:
        if self.spec not in RUNTIMES:
            raise ValueError(f"`spec` must be one of {listing(RUNTIMES)}")


def settings_for(config: pytest.Config, **given: Any) -> Settings:
    values = {name: _for_the_run(config, name) for name in _FOR_THE_RUN}
    is_from_command_line = (
        given.get("backend") is None and config.getoption("ingot_backend") is not None
    )
    values["folder"] = str(
        config.invocation_params.dir if is_from_command_line else config.rootpath
    )
    if given.get("backend") is not None:
        del values["worker"]  # The option applies to the configured backend, not this one.
    pairs = (*values.items(), *given.items())
    try:
        return msgspec.convert({k: v for k, v in pairs if v is not None}, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise CannotJudge(f"a setting of the Ingot plugin is invalid: {error}") from None


def _for_the_run(config: pytest.Config, name: str) -> Any:
    option = config.getoption(f"ingot_{name}")
    try:
        return config.getini(f"ingot_{name}") if option is None else option
    except (pytest.UsageError, TypeError, ValueError) as error:
        raise CannotJudge(f"the ini key ingot_{name} is invalid: {error}") from None


_BACKENDS = pytest.StashKey[dict[Settings, Backend]]()


@contextmanager
def backend_for(config: pytest.Config, settings: Settings, *, shared: bool) -> Iterator[Backend]:
    """Yield a backend for `settings`.

    A `shared` one is kept until pytest ends. Any other is started anew, with the test's
    environment.
    """
    backends = config.stash.setdefault(_BACKENDS, {}) if shared else {}
    with chdir(settings.folder), ExitStack() as cleanup:
        if settings not in backends:
            backends[settings] = cleanup.enter_context(
                Backend(
                    None if settings.backend == REFERENCE else settings.backend,
                    worker=settings.worker,
                    timeout=settings.timeout,
                    unsupported=settings.unsupported,
                    live=settings.live,
                    spec=settings.spec,
                )
            )
            if shared:
                config.add_cleanup(cleanup.pop_all().close)
        yield backends[settings]


def path_setting(item: pytest.Item, name: str, given: files.PathLike | None) -> Path | None:
    if given is not None:
        return locate(item, given)
    config = item.config
    start = config.invocation_params.dir if config.getoption(f"ingot_{name}") else config.rootpath
    value = _for_the_run(config, name)
    return start / value if value else None


def locate(item: pytest.Item, path: files.PathLike) -> Path:
    """Return `path` resolved from the test's folder, the working folder or pytest's root folder."""
    starts = item.path.parent, Path.cwd(), item.config.rootpath
    places = list(dict.fromkeys(start / os.path.expanduser(path) for start in starts))
    found = [place for place in places if place.exists()]
    if not found:
        raise CannotJudge(f"`{path}` was not found; looked for {' and '.join(map(str, places))}")
    for other in found[1:]:
        if not other.samefile(found[0]):
            raise CannotJudge(f"`{path}` may be {found[0]} or {other}; give a path that says which")
    return found[0]


def near(config: pytest.Config, path: Path) -> str:
    """Return `path` relative to the folder where pytest was started, if it is below that."""
    start = config.invocation_params.dir
    return str(path.relative_to(start) if path.is_relative_to(start) else path)


def failure(*lines: str) -> AssertionError:
    return AssertionError(for_pytest(*lines))


def for_pytest(*lines: str) -> str:
    """Return the runner's text with no colours or API keys, and with the plugin's flags."""
    text = click.unstyle("\n".join(lines)).replace("raise --timeout", "raise --ingot-timeout")
    text = text.replace("ass --spec ", "ass --ingot-spec ")
    return keys.redactor().message(text)
