"""A server process: its ports, logs, metrics, traces and life."""
