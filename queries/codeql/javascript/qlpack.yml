name: secoracle/javascript
version: 1.0.0
dependencies:
  codeql/javascript-all: "*"
defaultSuiteFile: security.qls
