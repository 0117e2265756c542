rules:
  - id: path-traversal
    mode: taint
    languages: [java]
    severity: ERROR
    message: Untrusted data selects a file.
    metadata:
      cwe: [CWE-22]
    pattern-sources: &untrusted
      - pattern: '(HttpServletRequest $REQUEST).$GET(...)'
    pattern-sinks:
      - pattern: 'new File(...)'
      - pattern: 'new java.io.File(...)'
      - patterns:
          - pattern: 'new FileInputStream($X)'
          - focus-metavariable: $X
      - patterns:
          - pattern: 'new FileOutputStream($X, ...)'
          - focus-metavariable: $X
      - pattern: 'Paths.get(...)'
    pattern-sanitizers:
      - pattern: 'FilenameUtils.getName(...)'

  - id: command-injection
    mode: taint
    languages: [java]
    severity: ERROR
    message: Untrusted data becomes part of a command.
    metadata:
      cwe: [CWE-78]
    pattern-sources: *untrusted
    pattern-sinks:
      - patterns:
          - pattern: '$RUNTIME.exec($X, ...)'
          - focus-metavariable: $X
      - pattern: 'new ProcessBuilder(...)'
    pattern-sanitizers:
      - pattern: 'Integer.parseInt(...)'

  - id: cross-site-scripting
    mode: taint
    languages: [java]
    severity: ERROR
    message: Untrusted data is written into a page.
    metadata:
      cwe: [CWE-79]
    pattern-sources: *untrusted
    pattern-sinks:
      - pattern: '$RESPONSE.getWriter().$WRITE(...)'
    pattern-sanitizers:
      - pattern: 'Encode.forHtml(...)'
      - pattern: 'HtmlUtils.htmlEscape(...)'

  - id: sql-injection
    mode: taint
    languages: [java]
    severity: ERROR
    message: Untrusted data becomes part of a query.
    metadata:
      cwe: [CWE-89]
    pattern-sources: *untrusted
    pattern-sinks:
      - patterns:
          - pattern: '$STATEMENT.executeQuery($X)'
          - focus-metavariable: $X
      - patterns:
          - pattern: '$STATEMENT.executeUpdate($X, ...)'
          - focus-metavariable: $X
      - patterns:
          - pattern: '$CONNECTION.prepareStatement($X, ...)'
          - focus-metavariable: $X
    pattern-sanitizers:
      - pattern: 'Integer.parseInt(...)'
