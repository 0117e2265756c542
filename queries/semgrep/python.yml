rules:
  - id: path-traversal
    mode: taint
    languages: [python]
    severity: ERROR
    message: Untrusted data selects a file.
    metadata:
      cwe: [CWE-22]
    pattern-sources: &untrusted
      - pattern: 'request.$FIELD'
      - pattern: 'flask.request.$FIELD'
      - patterns:
          - pattern: 'def $F(..., $P, ...): ...'
          - focus-metavariable: $P
    pattern-sinks:
      - patterns:
          - pattern: 'open(os.path.join($BASE, ..., $X, ...), ...)'
          - focus-metavariable: $X
      - patterns:
          - pattern: 'open($BASE + $X, ...)'
          - focus-metavariable: $X
      - patterns:
          - pattern: 'flask.send_file($X, ...)'
          - focus-metavariable: $X
      - patterns:
          - pattern: 'os.remove($X)'
          - focus-metavariable: $X
    pattern-sanitizers:
      - pattern: 'os.path.basename(...)'
      - pattern: 'werkzeug.utils.secure_filename(...)'

  - id: command-injection
    mode: taint
    languages: [python]
    severity: ERROR
    message: Untrusted data becomes part of a command.
    metadata:
      cwe: [CWE-78]
    pattern-sources: *untrusted
    pattern-sinks:
      - patterns:
          - pattern: 'os.system($X)'
          - focus-metavariable: $X
      - patterns:
          - pattern: 'os.popen($X, ...)'
          - focus-metavariable: $X
      - patterns:
          - pattern: 'subprocess.$RUN($X, ..., shell=True, ...)'
          - focus-metavariable: $X
    pattern-sanitizers:
      - pattern: 'shlex.quote(...)'
      - pattern: 'int(...)'

  - id: cross-site-scripting
    mode: taint
    languages: [python]
    severity: ERROR
    message: Untrusted data is written into a page.
    metadata:
      cwe: [CWE-79]
    pattern-sources: *untrusted
    pattern-sinks:
      - patterns:
          - pattern: 'flask.make_response($X, ...)'
          - focus-metavariable: $X
      - patterns:
          - pattern: 'django.http.HttpResponse($X, ...)'
          - focus-metavariable: $X
      - patterns:
          - pattern: 'flask.render_template_string($X, ...)'
          - focus-metavariable: $X
    pattern-sanitizers:
      - pattern: 'html.escape(...)'
      - pattern: 'markupsafe.escape(...)'
      - pattern: 'flask.escape(...)'

  - id: sql-injection
    mode: taint
    languages: [python]
    severity: ERROR
    message: Untrusted data becomes part of a query.
    metadata:
      cwe: [CWE-89]
    pattern-sources: *untrusted
    pattern-sinks:
      - patterns:
          - pattern: '$CURSOR.execute($X, ...)'
          - focus-metavariable: $X
      - patterns:
          - pattern: '$CURSOR.executemany($X, ...)'
          - focus-metavariable: $X
    pattern-sanitizers:
      - pattern: 'int(...)'
