"""InferenceGraphs and TrainedModels."""
