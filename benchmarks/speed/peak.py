"""Run ``rstyolo`` with these arguments, then print its seconds and its peak megabytes."""

import resource
import subprocess
import sys
import time

started = time.perf_counter()
subprocess.run([sys.executable, "-m", "rstyolo", *sys.argv[1:]], check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
