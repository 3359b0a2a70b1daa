"""Readers of label formats, one a file. Each yields ``Annotation`` records."""
