- id: ingot-validate
  name: validate Ingot IR and cassettes
  entry: ingot-conform validate
  language: python
  files: '\.ir\.json$|(^|/)tests/cassettes/.+\.(json|transcript)$'
  require_serial: true

- id: ingot-test
  name: replay an Ingot project's cassettes
  entry: ingot-ref test
  language: python
  files: '\.ing$|(^|/)ingot\.toml$|(^|/)tests/cassettes/.+\.(json|transcript)$'
  pass_filenames: false
