"""One module for each command: ``run(options)`` does its whole job, for the CLI and for Python alike."""
