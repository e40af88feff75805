"""Label maps in files: images whose pixels hold classes."""
