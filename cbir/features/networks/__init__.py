"""Published networks, rebuilt from their weights for ONNX Runtime so that nobody needs PyTorch."""
