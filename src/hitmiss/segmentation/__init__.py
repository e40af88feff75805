"""Label maps to a result: count the pixels of each pair once, and derive the rest."""
