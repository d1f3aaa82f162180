"""Its rules. `rules.registry` finds them."""
