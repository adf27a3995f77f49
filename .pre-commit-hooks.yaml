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

# These two compile nothing, and run the xtask that is on the PATH.
- id: rocm-headers-installed
  name: check ROCm headers
  description: The same check, by an installed xtask.
  entry: xtask check headers
  language: system
  types: [text]
  files: *sources
  require_serial: true

- id: rocm-headers-fix-installed
  name: fix ROCm headers
  description: The same changes, by an installed xtask.
  entry: xtask check headers --fix
  language: system
  types: [text]
  files: *sources
  require_serial: true
