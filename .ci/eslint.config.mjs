const errors = (names) => Object.fromEntries(names.map((name) => [name, "error"]));

export default [
  {
    languageOptions: { globals: { document: "readonly", Option: "readonly" } },
    rules: errors([
      "eqeqeq",
      "no-const-assign",
      "no-dupe-keys",
      "no-eval",
      "no-implied-eval",
      "no-redeclare",
      "no-shadow",
      "no-undef",
      "no-unreachable",
      "no-unused-vars",
      "no-var",
      "prefer-const",
    ]),
  },
];
