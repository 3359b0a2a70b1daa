"""Label formats, one a file. Each reads into ``Annotation`` records; some also write."""
