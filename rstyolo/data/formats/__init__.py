"""Label formats. Each module holds the reader of one format and, if there is one, its writer."""
