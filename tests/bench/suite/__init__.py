"""The benchmarks behind scripts/bench. Each part has a `run(bench)` that yields Markdown."""
