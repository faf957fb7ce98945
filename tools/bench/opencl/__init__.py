"""Times the opencl target against CLBlast, and against the llvm target."""
