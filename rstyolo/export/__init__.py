"""From a torch model to a file for deployment, checked against the original."""
