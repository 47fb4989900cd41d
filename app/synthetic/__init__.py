"""People who do not exist, and a camera to film them: for the demo, the tests and benchmarks."""
