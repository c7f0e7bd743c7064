"""The parts of `e2e/make-samples`. samples/README.md describes what they write."""
