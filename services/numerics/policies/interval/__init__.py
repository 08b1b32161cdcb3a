"""The policy of Sznitman et al. (2013): questions about intervals, by gain against cost."""
