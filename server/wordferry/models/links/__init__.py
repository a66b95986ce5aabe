"""What the aligning models share: from token weights to links between words."""
