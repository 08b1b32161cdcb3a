"""How an answer depends on the truth, and how much it tells."""
