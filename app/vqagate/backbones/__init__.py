"""What answers a question about a frame."""
