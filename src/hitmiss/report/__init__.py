"""Results shown or saved. Computes no metric."""
