"""``python -m rstyolo``."""

from rstyolo.cli import main

main()
