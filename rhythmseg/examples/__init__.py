"""Finding motifs and sounds from a few marked examples, with no training."""
