"""One reader per file format, each giving plain columns."""
