"""Layers, encoders and decoders. Only the GCNs import PyTorch Geometric, which is slow to load."""
