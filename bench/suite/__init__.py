"""Times opkiln beside ONNX Runtime and PyTorch. Run it as `./dev python -m bench.suite`."""
