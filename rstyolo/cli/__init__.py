"""The command line. Nothing heavy is imported before the keys have been checked."""

from rstyolo.cli.app import main

__all__ = ["main"]
