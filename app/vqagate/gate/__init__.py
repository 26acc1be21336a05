"""The path of a request, and the thread that it runs on."""
