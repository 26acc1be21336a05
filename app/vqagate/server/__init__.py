"""The HTTP service: routes, access, admission, metrics and the console."""
