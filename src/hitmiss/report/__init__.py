"""Views shown or saved: in a terminal, a notebook, plots, CSV files and an HTML page.

A report reads the types in `views` and nothing else. It computes no metric, and knows no task.
"""
