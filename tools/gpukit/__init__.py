"""Packs what a machine with a GPU and no compiler needs to check and time the opencl target."""
