name: secoracle/cpp
version: 1.0.0
dependencies:
  codeql/cpp-all: "*"
defaultSuiteFile: security.qls
