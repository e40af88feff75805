"""Every formula, written once for all tasks. Knows nothing of boxes or files."""
