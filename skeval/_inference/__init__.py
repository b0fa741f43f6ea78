"""P-values, intervals and corrections: numbers in, numbers out."""
