"""Side-by-side measurements against the peers. Run each from the checkout, as ``python -m benchmarks.NAME``."""
