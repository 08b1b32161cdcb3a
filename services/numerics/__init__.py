"""The mathematics: policies, posteriors, channels, scorers and designs. No database, no HTTP."""
