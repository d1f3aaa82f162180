"""KServe's storage injector, for the Pods that its own does not see."""
