"""Testing the paper's claims: the comparison with the baseline, and reports."""
