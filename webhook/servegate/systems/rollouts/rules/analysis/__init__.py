"""Rules for analysis and experiments."""
