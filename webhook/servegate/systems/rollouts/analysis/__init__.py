"""What Argo Rollouts makes of a template: its arguments, queries and conditions."""
