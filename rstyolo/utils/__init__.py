"""Errors, printing, files, threads and limits."""
