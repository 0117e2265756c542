rules:
  - id: path-traversal
    mode: taint
    languages: [go]
    severity: ERROR
    message: Untrusted data selects a file.
    metadata:
      cwe: [CWE-22]
    pattern-sources: &untrusted
      - pattern: '($R : *http.Request).$FIELD'
      - pattern: '($C : *gin.Context).$GET(...)'
    pattern-sinks:
      - patterns:
          - pattern: 'os.Open($X)'
          - focus-metavariable: $X
      - patterns:
          - pattern: 'os.ReadFile($X)'
          - focus-metavariable: $X
      - patterns:
          - pattern: 'os.Create($X)'
          - focus-metavariable: $X
    pattern-sanitizers:
      - pattern: 'filepath.Base(...)'

  - id: command-injection
    mode: taint
    languages: [go]
    severity: ERROR
    message: Untrusted data becomes part of a command.
    metadata:
      cwe: [CWE-78]
    pattern-sources: *untrusted
    pattern-sinks:
      - patterns:
          - pattern: 'exec.Command($X, ...)'
          - focus-metavariable: $X
      - patterns:
          - pattern: 'exec.Command($SHELL, "-c", $X)'
          - focus-metavariable: $X
    pattern-sanitizers:
      - pattern: 'strconv.Atoi(...)'

  - id: cross-site-scripting
    mode: taint
    languages: [go]
    severity: ERROR
    message: Untrusted data is written into a page.
    metadata:
      cwe: [CWE-79]
    pattern-sources: *untrusted
    pattern-sinks:
      - pattern: 'fmt.Fprintf(($W : http.ResponseWriter), ...)'
      - pattern: '($W : http.ResponseWriter).Write(...)'
    pattern-sanitizers:
      - pattern: 'html.EscapeString(...)'

  - id: sql-injection
    mode: taint
    languages: [go]
    severity: ERROR
    message: Untrusted data becomes part of a query.
    metadata:
      cwe: [CWE-89]
    pattern-sources: *untrusted
    pattern-sinks:
      - patterns:
          - pattern: '$DB.Query($X, ...)'
          - focus-metavariable: $X
      - patterns:
          - pattern: '$DB.Exec($X, ...)'
          - focus-metavariable: $X
      - patterns:
          - pattern: '$DB.Raw($X, ...)'
          - focus-metavariable: $X
      - patterns:
          - pattern: '$DB.Order($X)'
          - focus-metavariable: $X
    pattern-sanitizers:
      - pattern: 'strconv.Atoi(...)'
