"""The models that a server holds: loading, versions and batching."""
