"""A detector on a cluster: list the images, match them in buckets, and rank each class."""
