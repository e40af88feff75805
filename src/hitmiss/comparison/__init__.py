"""Two or more results of one task, as differences with intervals."""
