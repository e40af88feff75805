"""What every other package builds on: errors, languages, arrays, limits, progress and workers."""

__version__ = "0.3.0"
