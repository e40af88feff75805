"""What every task's result shares, in three levels, and the JSON report.

- `Result` holds counts: a summary, per-class figures and a matrix. A cluster's result is one.
- `ItemizedResult` also knows each image or sample: intervals, examples, comparisons, pictures.
- `ScoredResult` also knows the scores: any threshold, curves and calibration.
"""
