name: secoracle/python
version: 1.0.0
dependencies:
  codeql/python-all: "*"
defaultSuiteFile: security.qls
