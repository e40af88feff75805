"""What every task does with its two sides: options, images, classes, evidence and batches."""
