- id: secoracle
  name: secoracle
  description: Judge the staged changes for security weaknesses
  entry: secoracle check --staged
  language: rust
  types: [text]
  # It uses all cores itself.
  require_serial: true
  stages: [pre-commit, pre-merge-commit]
  minimum_pre_commit_version: "3.2.0"

- id: secoracle-all
  name: secoracle (whole project)
  description: Judge the whole project for security weaknesses, whatever has changed
  entry: secoracle check .
  language: rust
  pass_filenames: false
  always_run: true
