name: secoracle/java
version: 1.0.0
dependencies:
  codeql/java-all: "*"
defaultSuiteFile: security.qls
