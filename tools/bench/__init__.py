"""Times Rabbet against ONNX Runtime. Run it with `tools/dev bench`."""
