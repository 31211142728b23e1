"""Decides what is correct, using the reference interpreter and the choices that the specs leave."""
