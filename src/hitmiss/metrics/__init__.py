"""Every formula, written once for both tasks. Knows nothing of boxes or files."""
