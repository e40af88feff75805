"""Columns of shapes, and the search for pairs that overlap."""
