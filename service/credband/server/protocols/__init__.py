"""Standard serving protocols. Each only reads a request into a `Job`, and writes its reply."""
