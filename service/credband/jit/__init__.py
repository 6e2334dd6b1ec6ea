"""Compiling Python to machine code: the decorators and their cache, and float32 vectors."""
