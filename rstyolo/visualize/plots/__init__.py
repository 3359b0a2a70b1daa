"""Charts and sheets for run folders."""
