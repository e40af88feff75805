"""Evaluating on Dask, where no process holds all the rows."""
