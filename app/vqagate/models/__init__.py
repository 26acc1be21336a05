"""What computes: backbones in this process or on a server, and the text models."""
