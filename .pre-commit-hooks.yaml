- id: ptxlint
  name: ptxlint
  description: Check PTX as ptxas would, and find what makes kernels wrong or slow
  language: rust
  entry: ptxlint check
  files: (?i)\.ptx$
  # ptxlint spreads the files over all cores itself.
  require_serial: true
