"""The HTTP service: `settings` configure it, `app` builds it and `running` starts it."""
