"""The page in a browser. As a package, its tests share one browser and its open pages."""
