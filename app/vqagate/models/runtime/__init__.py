"""Finds model files, and puts models on the hardware at hand."""
