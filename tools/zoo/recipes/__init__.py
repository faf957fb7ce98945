"""Functions that each write one model into a folder."""
