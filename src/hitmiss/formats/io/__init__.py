"""Bytes, folders, archives, JSON, XML and YAML. Knows no annotation format."""
