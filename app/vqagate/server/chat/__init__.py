"""The gate as an OpenAI-compatible model."""
