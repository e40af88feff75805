"""A classifier's files: tables, a label or scores per line, .npy, and ready-made matrices."""
