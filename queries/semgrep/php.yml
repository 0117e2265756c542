rules:
  - id: path-traversal
    mode: taint
    languages: [php]
    severity: ERROR
    message: Untrusted data selects a file.
    metadata:
      cwe: [CWE-22]
    pattern-sources: &untrusted
      - pattern: '$_GET'
      - pattern: '$_POST'
      - pattern: '$_REQUEST'
      - pattern: '$_COOKIE'
    pattern-sinks:
      - patterns:
          - pattern: 'file_get_contents($X, ...)'
          - focus-metavariable: $X
      - patterns:
          - pattern: 'fopen($X, ...)'
          - focus-metavariable: $X
      - patterns:
          - pattern: 'readfile($X, ...)'
          - focus-metavariable: $X
      - patterns:
          - pattern: 'unlink($X, ...)'
          - focus-metavariable: $X
      - patterns:
          - pattern: 'include($X)'
          - focus-metavariable: $X
    pattern-sanitizers:
      - pattern: 'basename(...)'

  - id: command-injection
    mode: taint
    languages: [php]
    severity: ERROR
    message: Untrusted data becomes part of a command.
    metadata:
      cwe: [CWE-78]
    pattern-sources: *untrusted
    pattern-sinks:
      - patterns:
          - pattern: 'system($X, ...)'
          - focus-metavariable: $X
      - patterns:
          - pattern: 'exec($X, ...)'
          - focus-metavariable: $X
      - patterns:
          - pattern: 'shell_exec($X)'
          - focus-metavariable: $X
      - patterns:
          - pattern: 'popen($X, ...)'
          - focus-metavariable: $X
    pattern-sanitizers:
      - pattern: 'escapeshellarg(...)'
      - pattern: 'intval(...)'

  - id: cross-site-scripting
    mode: taint
    languages: [php]
    severity: ERROR
    message: Untrusted data is written into a page.
    metadata:
      cwe: [CWE-79]
    pattern-sources: *untrusted
    pattern-sinks:
      - pattern: 'echo ...;'
      - pattern: 'print(...)'
    pattern-sanitizers:
      - pattern: 'htmlspecialchars(...)'
      - pattern: 'htmlentities(...)'
      - pattern: 'intval(...)'

  - id: sql-injection
    mode: taint
    languages: [php]
    severity: ERROR
    message: Untrusted data becomes part of a query.
    metadata:
      cwe: [CWE-89]
    pattern-sources: *untrusted
    pattern-sinks:
      - patterns:
          - pattern: 'mysqli_query($DB, $X, ...)'
          - focus-metavariable: $X
      - patterns:
          - pattern: 'mysql_query($X, ...)'
          - focus-metavariable: $X
      - patterns:
          - pattern: '$DB->query($X, ...)'
          - focus-metavariable: $X
    pattern-sanitizers:
      - pattern: 'intval(...)'
      - pattern: 'mysqli_real_escape_string(...)'
