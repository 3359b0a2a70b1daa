"""Writers of label formats. Each stores one split, and returns where it put the labels."""
