# Hooks for pre-commit: see docs/ci.md. They run the usher that is on PATH.
- id: usher-test
  name: usher test
  description: Runs the tests of admission policies
  entry: usher test
  language: system
  # A change to any policy, param or object can break a test in another file.
  files: (?i)\.(ya?ml|json)$
  pass_filenames: false

- id: usher-check
  name: usher check
  description: Checks manifests against the admission policies that `args` choose
  entry: usher check
  language: system
  files: (?i)\.(ya?ml|json)$
  require_serial: true
