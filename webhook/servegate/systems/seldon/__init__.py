"""Seldon Core v1: SeldonDeployments and the VirtualServices that its operator writes."""
