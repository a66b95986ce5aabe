"""Everything that needs PyTorch or makes a bundle."""
