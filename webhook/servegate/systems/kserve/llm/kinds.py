"""Further kinds that the rules on LLM serving read."""
