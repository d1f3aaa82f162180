"""Finding the CRD of a kind, and validating an object against it as the API server does."""
