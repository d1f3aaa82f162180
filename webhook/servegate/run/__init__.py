"""Judging many objects: of files, of a cluster or of a snapshot."""
