"""Seeded mutants of healthy applications, with a real controller's verdict on each.

A system has its applications in `tests/corpora/mutants/<system>/*.yaml`, and a module here that
gives their mutants to its controller and writes `verdicts.jsonl` beside them.
"""
