"""Providers that call live models over HTTP."""
