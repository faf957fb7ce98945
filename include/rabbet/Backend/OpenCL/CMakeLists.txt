rabbet_passes(OpenCL)
