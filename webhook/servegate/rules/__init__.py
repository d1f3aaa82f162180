"""All built-in rules in one place, and those that belong to no one system. Pure."""
