"""What every task's result shares, and the JSON report."""
