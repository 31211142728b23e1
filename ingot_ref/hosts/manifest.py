"""Finding an `ingot.toml`, and reading which models, tool servers and keys it names."""

import os
from pathlib import Path

from ingot_ref.hosts.models.catalogue import ModelConfig
from ingot_ref.hosts.redaction import Redactor
from ingot_ref.hosts.tools.config import McpConfig
from ingot_ref.io import files
from ingot_ref.io.jsonio import Structure

MANIFEST = "ingot.toml"


class _ModelTable(Structure, frozen=True):
    model: ModelConfig = ModelConfig()


class _McpTable(Structure, frozen=True):
    mcp: McpConfig = McpConfig()


class _ServerKeys(Structure, frozen=True, rename="kebab"):
    auth_env: str | None = None
    pass_env: tuple[str, ...] = ()


class _McpKeys(Structure, frozen=True):
    server: tuple[_ServerKeys, ...] = ()


class _KeyTables(_ModelTable, frozen=True):
    mcp: _McpKeys = _McpKeys()


def load_model_config(manifest: files.PathLike | None) -> ModelConfig:
    """The `[model]` tables of an `ingot.toml`."""
    return ModelConfig() if manifest is None else files.read_toml(manifest, _ModelTable).model


def load_mcp_config(manifest: files.PathLike | None) -> McpConfig:
    """The `[mcp]` tables of an `ingot.toml`."""
    return McpConfig() if manifest is None else files.read_toml(manifest, _McpTable).mcp


def load_keys(manifest: files.PathLike | None) -> Redactor:
    """Every key: the well-known ones, and those that the manifest names.

    A manifest that cannot be read is an error, since nobody can tell which keys it names.
    """
    tables = _KeyTables() if manifest is None else files.read_toml(manifest, _KeyTables)
    names = [provider.api_key_env for provider in tables.model.provider]
    names += [server.auth_env for server in tables.mcp.server]
    passed = [name for server in tables.mcp.server for name in server.pass_env]
    return Redactor(filter(None, names), passed)


def find_manifest(artifact: Path | None = None) -> Path | None:
    """The nearest `ingot.toml` above the artifact or, failing that, above the working folder."""
    for start in [*([artifact.parent] if artifact else []), Path()]:
        folder = Path(os.path.abspath(start))
        for candidate in (folder, *folder.parents):
            if os.path.isfile(candidate / MANIFEST):
                return candidate / MANIFEST
    return None
