"""The models that the benchmarks and the whole-model tests share."""
