//! A language as data: what sets it apart, and how new code is written in it.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Feature {
    /// It has macros and headers, so that only one definition at a time can be parsed as it is written.
    Preprocessor,
    /// Code handles memory itself, and text is no value of its own.
    Pointers,
    /// Objects are values, with their own operators and copies.
    ClassValues,
    /// A `goto` may pass a declaration.
    FreeJumps,
    /// A declaration has its type before its name.
    TypeFirst,
    /// The name of a type may start with a small letter.
    SmallTypes,
    /// Blocks are told by their indentation.
    Indentation,
    /// Text outside tags is a page.
    Pages,
    /// An assignment makes a local.
    ImplicitLocals,
    /// A variable is not in scope in its own initialiser.
    LateScope,
    /// Each round of a `for` has variables of its own, which a closure may keep.
    RoundScope,
    /// A comma joins expressions only in the head of a `for`.
    NoCommaOperator,
    /// A statement that cannot be reached is an error.
    Reachability,
    /// Every function is a method.
    OnlyMethods,
    /// Nothing outside a class can call a method that is marked as private.
    PrivateMethods,
    /// An interface's only implementation has its name, with `Impl` after it.
    NamedImplementations,
    /// The names of functions ignore case.
    CaseBlind,
    /// All files share their globals.
    SharedGlobals,
    /// The files of a folder share their names.
    FolderPackages,
    /// Each file is a module, which is imported by its name.
    FileModules,
    /// What a module exports by default has the module's name.
    DefaultExports,
}

/// Its templates have places such as `{name}`, `{type}` and `{value}`.
pub(crate) struct Profile {
    pub features: &'static [Feature],
    /// What the name of a variable starts with.
    pub sigil: &'static str,
    /// With one of these words, code can reach a variable by its name.
    pub reflection: &'static [&'static str],
    /// What goes around a condition to negate it, and around a statement to make it a block.
    pub negation: [&'static str; 2],
    pub block: [&'static str; 2],
    /// The types of a text and of a test.
    pub types: [&'static str; 2],
    pub variable: &'static str,
    pub parameter: &'static str,
    /// One that returns `{value}`.
    pub function: &'static str,
    /// The condition of a loop without end. It is empty where `for` stands for `while`.
    pub always: &'static str,
    pub break_if: &'static str,
    /// Prints the line `{value}` in its turn among the standard output, and needs no import.
    pub print: &'static str,
    /// Throws, or ends the program. Like `print`, it may stand before any statement or declaration.
    pub fail: &'static str,
}

impl Profile {
    /// What most languages have.
    pub const USUAL: Profile = Profile {
        features: &[],
        sigil: "",
        reflection: &["eval"],
        negation: ["!(", ")"],
        block: ["{ ", " }"],
        types: ["string", "bool"],
        variable: "{type} {name} = {value};",
        parameter: "{name}",
        function: "function {name}({parameters}) { return {value}; }",
        always: "true",
        break_if: "if ({value}) break;",
        print: r#"console.log("{value}");"#,
        fail: r#"if (true) throw new Error("{value}");"#,
    };

    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }
}
