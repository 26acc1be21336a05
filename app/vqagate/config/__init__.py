"""Settings, and from settings to the parts of a gate."""
