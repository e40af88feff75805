"""From a classifier's labels and scores to a result."""
