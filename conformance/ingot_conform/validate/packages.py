"""Validates the IR documents in the output of `ingot package`, which is an OCI image layout."""

import hashlib
import os
from collections.abc import Iterator
from typing import Annotated

import msgspec

from ingot_conform.validate.results import Fault, Validation
from ingot_conform.validate.single import check_file
from ingot_ref.errors import FormatError
from ingot_ref.io import files
from ingot_ref.io.jsonio import Structure

_IR = "application/vnd.ingot.agent-ir.v1+json"
_OCI_MANIFEST = "application/vnd.oci.image.manifest.v1+json"
_INDEX = "index.json"


class _Descriptor(Structure, frozen=True):
    media_type: str
    digest: Annotated[str, msgspec.Meta(pattern=r"^sha(256|512):[0-9a-f]+\Z")]


class _Index(Structure, frozen=True):
    manifests: list[_Descriptor]


class _Image(Structure, frozen=True):
    layers: list[_Descriptor] = []


def is_package(names: list[str]) -> bool:
    return "oci-layout" in names and _INDEX in names


def check_package(folder: str, max_errors: int) -> Iterator[Validation]:
    """Validate each layer that holds IR. An image from another tool has no such layer."""
    layers: dict[_Descriptor, None] = {}
    index = os.path.join(folder, _INDEX)
    try:
        for manifest in files.read_json(index, _Index).manifests:
            if manifest.media_type == _OCI_MANIFEST:
                layers |= dict.fromkeys(files.read_json(_blob(folder, manifest), _Image).layers)
    except FormatError as error:
        yield _invalid(index, f"the package cannot be read: {error}")
    for layer in layers:
        if layer.media_type == _IR:
            yield _check_layer(_blob(folder, layer), layer, max_errors)


def _check_layer(path: str, layer: _Descriptor, max_errors: int) -> Validation:
    if not os.path.isfile(path):
        return _invalid(path, "the package lists this IR document, and it is missing")
    result = check_file(path, path, "ir", None, max_errors)
    algorithm, _, digest = layer.digest.partition(":")
    with files.naming(path), open(path, "rb") as file:
        if hashlib.file_digest(file, algorithm).hexdigest() == digest:
            return result
    changed = Fault(1, "", "the file has changed since it was packaged: its digest differs")
    return msgspec.structs.replace(result, valid=False, errors=[changed, *result.errors])


def _blob(folder: str, descriptor: _Descriptor) -> str:
    return os.path.join(folder, "blobs", *descriptor.digest.split(":"))


def _invalid(path: str, message: str) -> Validation:
    return Validation(file=path, kind=None, valid=False, errors=[Fault(1, "", message)])
