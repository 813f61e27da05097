"""The rules by which DeepLIFT, LRP and guided backpropagation go back through the operations of a PyTorch model."""
