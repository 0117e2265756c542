rules:
  - id: path-traversal
    mode: taint
    languages: [javascript, typescript]
    severity: ERROR
    message: Untrusted data selects a file.
    metadata:
      cwe: [CWE-22]
    pattern-sources: &untrusted
      - pattern: 'req.query'
      - pattern: 'req.params'
      - pattern: 'req.body'
      - pattern: 'request.query'
    pattern-sinks:
      - patterns:
          - pattern: 'fs.readFile($X, ...)'
          - focus-metavariable: $X
      - patterns:
          - pattern: 'fs.readFileSync($X, ...)'
          - focus-metavariable: $X
      - patterns:
          - pattern: 'fs.createReadStream($X, ...)'
          - focus-metavariable: $X
      - patterns:
          - pattern: 'res.sendFile($X)'
          - focus-metavariable: $X
    pattern-sanitizers:
      - pattern: 'path.basename(...)'

  - id: command-injection
    mode: taint
    languages: [javascript, typescript]
    severity: ERROR
    message: Untrusted data becomes part of a command.
    metadata:
      cwe: [CWE-78]
    pattern-sources: *untrusted
    pattern-sinks:
      - patterns:
          - pattern: 'exec($X, ...)'
          - focus-metavariable: $X
      - patterns:
          - pattern: 'execSync($X, ...)'
          - focus-metavariable: $X
      - patterns:
          - pattern: '$CHILD.exec($X, ...)'
          - focus-metavariable: $X
      - patterns:
          - pattern: '$CHILD.execSync($X, ...)'
          - focus-metavariable: $X
    pattern-sanitizers:
      - pattern: 'parseInt(...)'

  - id: cross-site-scripting
    mode: taint
    languages: [javascript, typescript]
    severity: ERROR
    message: Untrusted data is written into a page.
    metadata:
      cwe: [CWE-79]
    pattern-sources: *untrusted
    pattern-sinks:
      - patterns:
          - pattern: 'res.send($X)'
          - focus-metavariable: $X
      - patterns:
          - pattern: 'res.status(...).send($X)'
          - focus-metavariable: $X
      - patterns:
          - pattern: '$NODE.innerHTML = $X'
          - focus-metavariable: $X
    pattern-sanitizers:
      - pattern: 'escapeHtml(...)'
      - pattern: 'encodeURIComponent(...)'

  - id: sql-injection
    mode: taint
    languages: [javascript, typescript]
    severity: ERROR
    message: Untrusted data becomes part of a query.
    metadata:
      cwe: [CWE-89]
    pattern-sources: *untrusted
    pattern-sinks:
      - patterns:
          - pattern: '$DB.query($X, ...)'
          - focus-metavariable: $X
    pattern-sanitizers:
      - pattern: 'parseInt(...)'
      - pattern: '$DB.escape(...)'
