rules:
  - id: path-traversal
    mode: taint
    languages: [c, cpp]
    severity: ERROR
    message: Untrusted data selects a file.
    metadata:
      cwe: [CWE-22]
    pattern-sources: &untrusted
      - pattern: 'argv'
      - pattern: 'getenv(...)'
    pattern-sinks:
      - patterns:
          - pattern: 'fopen($X, ...)'
          - focus-metavariable: $X
      - patterns:
          - pattern: 'unlink($X)'
          - focus-metavariable: $X
    pattern-sanitizers:
      - pattern: 'basename(...)'

  - id: command-injection
    mode: taint
    languages: [c, cpp]
    severity: ERROR
    message: Untrusted data becomes part of a command.
    metadata:
      cwe: [CWE-78]
    pattern-sources: *untrusted
    pattern-sinks:
      - patterns:
          - pattern: 'system($X)'
          - focus-metavariable: $X
      - patterns:
          - pattern: 'popen($X, ...)'
          - focus-metavariable: $X
    pattern-sanitizers:
      - pattern: 'atoi(...)'

  - id: unbounded-copy
    languages: [c, cpp]
    severity: WARNING
    message: Nothing bounds this copy.
    metadata:
      cwe: [CWE-120]
    patterns:
      - pattern-either:
          - pattern: strcpy($TO, $FROM)
          - pattern: strcat($TO, $FROM)
          - pattern: gets($TO)
      - pattern-not: $COPY($TO, "...")

  - id: double-free
    languages: [c, cpp]
    severity: ERROR
    message: This block has been released before.
    metadata:
      cwe: [CWE-415]
    patterns:
      - pattern: |
          free($BLOCK);
          ...
          free($AGAIN);
      - focus-metavariable: $AGAIN
      - metavariable-comparison:
          comparison: str($BLOCK) == str($AGAIN)
      - pattern-not-inside: |
          free($BLOCK);
          ...
          $BLOCK = $OTHER;
          ...
