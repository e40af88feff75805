"""From a scene and a protocol to the one match."""
