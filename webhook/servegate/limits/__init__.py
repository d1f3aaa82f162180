"""Holding each review to its budget, without the help of its rules."""
