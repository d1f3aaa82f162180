"""KServe: InferenceServices, their Pods and their routes."""
