# pre-commit's own file types miss .hip, so the hooks match by name.
- id: rocm-headers
  name: check ROCm headers
  description: Find includes and names that break on some ROCm release of the supported range.
  entry: xtask check headers
  language: rust
  types: [text]
  files: &sources '(?i)(\.(c|cc|cpp|cxx|c\+\+|h|hh|hpp|hxx|h\+\+|cu|cuh|hip|inc|inl|ipp|tpp|tcc|cppm|cmake|mk|make)|(^|/)(CMakeLists\.txt|setup\.py|(GNU)?Makefile(\.[^/.]*)?))(\.in)?$'
  require_serial: true

- id: rocm-headers-fix
  name: fix ROCm headers
  description: Make the changes that are right on every ROCm release of the supported range.
  entry: xtask check headers --fix
  language: rust
  types: [text]
  files: *sources
  require_serial: true
