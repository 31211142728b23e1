"""Backends with one fault each, and how soon the fuzzer finds them."""
