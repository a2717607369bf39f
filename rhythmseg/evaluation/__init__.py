"""How good a result is: matching and every score as plain functions, and the choice of thresholds."""
