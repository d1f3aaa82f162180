"""A package for each system. Pure, and independent of each other."""
