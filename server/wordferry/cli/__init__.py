"""The `wordferry` command. Each command imports its heavy dependencies only when it runs."""
