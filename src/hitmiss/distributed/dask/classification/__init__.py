"""A classifier on a cluster: count each partition, and rank the scores of each class."""
