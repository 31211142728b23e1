"""Finds `ingot.toml`, and reads the models, tool servers and keys that it names."""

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
    """Return the `[model]` tables of an `ingot.toml`, or the defaults if there is none."""
    return ModelConfig() if manifest is None else files.read_toml(manifest, _ModelTable).model


def load_mcp_config(manifest: files.PathLike | None) -> McpConfig:
    """Return the `[mcp]` tables of an `ingot.toml`, or the defaults if there is none."""
    return McpConfig() if manifest is None else files.read_toml(manifest, _McpTable).mcp


def load_keys(manifest: files.PathLike | None) -> Redactor:
    """Return a `Redactor` for the well-known vendors' keys and those that the manifest names.

    An unreadable manifest is an error, because then we cannot tell which keys to protect.
    """
    tables = _KeyTables() if manifest is None else files.read_toml(manifest, _KeyTables)
    names = [provider.api_key_env for provider in tables.model.provider]
    names += [server.auth_env for server in tables.mcp.server]
    passed = [name for server in tables.mcp.server for name in server.pass_env]
    return Redactor(filter(None, names), passed)


def find_manifest(artifact: Path | None = None) -> Path | None:
    """Return the nearest `ingot.toml` above the artifact, or else above the working folder."""
    for start in [artifact.parent, Path()] if artifact else [Path()]:
        folder = Path(os.path.abspath(start))
        for candidate in (folder, *folder.parents):
            if os.path.isfile(candidate / MANIFEST):
                return candidate / MANIFEST
    return None
