"""Runs the onnx package's node tests on Rabbet and on ONNX Runtime."""
