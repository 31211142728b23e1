"""Backends with one fault each: how soon the fuzzer finds them, and which rule is blamed."""

from . import calls, data, flows, fuzzed
from .patching import FAULTS

__all__ = ["FAULTS", "calls", "data", "flows", "fuzzed"]
