- id: wordferry-check
  name: translations are up to date
  description: Fails where a translation is missing, stale or breaks a placeholder.
  language: python
  additional_dependencies: [".[formats]"]
  entry: wordferry sync --check
  pass_filenames: false
  always_run: true
