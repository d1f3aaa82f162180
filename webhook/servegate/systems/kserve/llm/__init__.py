"""LLMInferenceServices and their presets."""
