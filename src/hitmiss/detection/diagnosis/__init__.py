"""Looking for the usual mix-ups in a detector's input."""
