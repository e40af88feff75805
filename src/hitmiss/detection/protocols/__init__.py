"""The rules behind a detector's figures. Each protocol is data, in a small file of its own."""
