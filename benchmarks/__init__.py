"""Benchmarks of speed, scale and accuracy. See docs/performance.md."""
