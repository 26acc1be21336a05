"""Text models that relate a sample to the question, or to another sample."""
