"""Seldon Core 2: its Experiments, which split and mirror requests among Models or Pipelines."""
