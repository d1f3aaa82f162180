# For the first weeks, or in an emergency: deny and patch nothing, and warn of what would have
# been done.
apiVersion: servegate.io/v1alpha1
kind: ServingPolicy
metadata:
  name: observe
spec:
  # So that it beats the mode of other policies.
  priority: 1000
  mode: observe
