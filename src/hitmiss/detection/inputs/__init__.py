"""From two sides' columns to one scene: checked, joined and diagnosed."""
