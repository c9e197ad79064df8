"""The measurements behind the docs. Run `python -m benchmarks --help`."""
