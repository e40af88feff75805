"""The views of a match."""
