"""``make gpu-check``: tests and times rstyolo on this machine's GPU, with no data and no internet."""
