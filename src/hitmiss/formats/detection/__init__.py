"""A detector's files: one reader per format, each giving `ObjectColumns`."""
