"""Tables, comparisons and plots of finished runs, and the paper's figures."""
