"""The 2013 paper's experiments, played against a server and judged against the truth."""
