"""Maps of segments to a result: count their overlaps once, and match them from that."""
