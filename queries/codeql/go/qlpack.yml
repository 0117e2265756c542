name: secoracle/go
version: 1.0.0
dependencies:
  codeql/go-all: "*"
defaultSuiteFile: security.qls
