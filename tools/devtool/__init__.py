"""The commands of `tools/dev`. They run before anything is installed: standard library only."""
