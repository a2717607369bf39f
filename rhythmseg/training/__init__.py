"""Everything that needs Lightning or Weights & Biases."""
