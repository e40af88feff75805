"""From two sets of boxes to one match, and the views of that match."""
