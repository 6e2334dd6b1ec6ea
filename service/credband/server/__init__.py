"""The HTTP service: `settings` configure it, `app` builds it and `running` starts it.

A request passes the `gateway`. Its route (in `routes` or `protocols`) reads it into a `Job`, which
the `scheduler` runs on a model from the `catalogue`.
"""
