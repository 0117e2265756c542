//! Imports and exports, of both CommonJS and ES modules.

use tree_sitter::Node;

use super::calls::arguments;
use super::{Script, bare, first, is_function, part};
use crate::ir::Expr;
use crate::lang::script::{Lower, global};
use crate::lang::syntax::children;

const ENDINGS: [&str; 10] = [
    "js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx", "vue", "json",
];

/// Chains of members longer than this name no import.
const MAX_CHAIN: usize = 8;
/// Nor does a longer label, which each further alias would copy.
const MAX_LABEL: usize = 400;

/// The parts of a module's path, without its ending and a final `index`.
fn path_parts(path: &str) -> Vec<&str> {
    let path = path.strip_prefix("node:").unwrap_or(path);
    let path = match path.rsplit_once('.') {
        Some((rest, ending)) if ENDINGS.contains(&ending) => rest,
        _ => path,
    };
    let mut parts: Vec<&str> = path
        .split(['/', '.', '@', '~'])
        .filter(|part| !part.is_empty())
        .collect();
    if parts.len() > 1 && parts.last() == Some(&"index") {
        parts.pop();
    }
    if parts.is_empty() {
        parts.push("index");
    }
    parts
}

/// The last part of the label by which other files import this one.
pub fn stem(path: &str) -> &str {
    path_parts(path).pop().unwrap_or(path)
}

fn member_label(owner: &str, member: &str) -> String {
    match member {
        "default" => owner.into(),
        _ => format!("{owner}.{member}"),
    }
}

impl<'s> Script<'s> {
    /// Finds the imports, exports and prototypes first, because code above them may depend on them.
    pub(super) fn survey(&mut self, statements: &[Node]) {
        for &node in statements {
            match node.kind() {
                "import_statement" => {
                    self.has_imports = true;
                    self.import(node);
                }
                "lexical_declaration" | "variable_declaration" => {
                    for declarator in children(node) {
                        self.alias(declarator);
                    }
                }
                "export_statement" => self.note_exports(node),
                "expression_statement" => {
                    self.survey_assignment(node);
                }
                _ => {}
            }
        }
    }

    fn survey_assignment(&mut self, statement: Node) -> Option<()> {
        let assignment = first(statement)?;
        let place = part(assignment, "left")?;
        if self.is_exports(place) || self.exported_name(place).is_some() {
            self.note_exports(part(assignment, "right")?);
        } else {
            let class = self.prototype_of(part(place, "object")?)?;
            self.prototypes.insert(class);
        }
        Some(())
    }

    fn note_exports(&mut self, node: Node) {
        let (names, mut open) = (self.exported.get_or_insert_default(), vec![node]);
        while let Some(node) = open.pop() {
            match node.kind() {
                "identifier" | "shorthand_property_identifier" => {
                    names.insert(self.cx.text(node));
                }
                "statement_block" | "class_body" | "formal_parameters" => {}
                _ => open.extend(children(node)),
            }
        }
    }

    pub(super) fn is_private(&self, name: &str) -> bool {
        self.exported
            .as_ref()
            .is_some_and(|names| !names.contains(name))
    }

    fn module_label(&self, path: Node) -> Option<String> {
        Some(path_parts(&self.constant_text(path)?).join("."))
    }

    fn import(&mut self, statement: Node) -> Option<()> {
        let clause = first(statement)?;
        let path = part(statement, "source").or_else(|| part(clause, "source"))?;
        let (module, mut open) = (self.module_label(path)?, vec![clause]);
        while let Some(node) = open.pop() {
            let (alias, label) = match node.kind() {
                "identifier" => (node, module.clone()),
                "import_specifier" => {
                    let name = part(node, "name")?;
                    let alias = part(node, "alias").unwrap_or(name);
                    (alias, member_label(&module, self.cx.text(name)))
                }
                _ => {
                    open.extend(children(node));
                    continue;
                }
            };
            let alias = self.cx.text(alias);
            self.cx.imports.insert(alias.into(), label.into());
        }
        Some(())
    }

    /// The module that a call of `require` or `import` names.
    pub(super) fn required(&self, call: Node) -> Option<String> {
        let callee = self.cx.text(part(call, "function")?);
        matches!(callee, "require" | "import").then_some(())?;
        self.module_label(*arguments(call).first()?)
    }

    /// The label of a module or of a member of one.
    fn imported(&self, node: Node, depth: usize) -> Option<String> {
        let (node, depth) = (bare(node), depth.checked_sub(1)?);
        match node.kind() {
            "identifier" => Some(self.cx.imports.get(self.cx.text(node))?.to_string()),
            "member_expression" => {
                let owner = self.imported(part(node, "object")?, depth)?;
                Some(member_label(&owner, self.cx.text(part(node, "property")?)))
            }
            "call_expression" => self.required(node).or_else(|| {
                let callee = self.cx.text(part(node, "function")?).rsplit('.').next()?;
                let keeps_meaning = matches!(
                    callee,
                    "promisify"
                        | "promisifyAll"
                        | "__importDefault"
                        | "__importStar"
                        | "_interopRequireDefault"
                );
                keeps_meaning.then_some(())?;
                self.imported(*arguments(node).first()?, depth)
            }),
            _ => None,
        }
    }

    /// Records a declarator outside all functions as an import, if it is one.
    pub(super) fn alias(&mut self, declarator: Node) -> Option<()> {
        let value = part(declarator, "value")?;
        self.has_imports |= self.cx.text(value).starts_with("require(");
        let label = self.imported(value, MAX_CHAIN)?;
        self.alias_pattern(part(declarator, "name")?, &label)
    }

    fn alias_pattern(&mut self, pattern: Node, label: &str) -> Option<()> {
        (label.len() <= MAX_LABEL).then_some(())?;
        if pattern.kind() != "object_pattern" {
            (pattern.kind() == "identifier").then_some(())?;
            let alias = self.cx.text(pattern);
            self.cx.imports.insert(alias.into(), label.into());
            return Some(());
        }
        for entry in children(pattern) {
            if entry.kind() == "pair_pattern" {
                let label = member_label(label, &self.key_name(entry.child_by_field_name("key")?)?);
                self.alias_pattern(part(entry, "value")?, &label)?;
            } else {
                (entry.kind() == "shorthand_property_identifier_pattern").then_some(())?;
                let name = self.cx.text(entry);
                let label = member_label(label, name);
                self.cx.imports.insert(name.into(), label.into());
            }
        }
        Some(())
    }

    fn is_exports(&self, node: Node) -> bool {
        matches!(self.cx.text(node), "exports" | "module.exports")
    }

    /// The `x` of `exports.x`.
    pub(super) fn exported_name(&self, node: Node) -> Option<&'s str> {
        self.is_exports(part(node, "object")?).then_some(())?;
        match self.cx.text(part(node, "property")?) {
            "default" => Some(self.stem),
            name => Some(name),
        }
    }

    /// An assignment outside all functions that exports something or defines a method.
    pub(super) fn definition(&mut self, place: Node, value: Node) -> Option<Expr> {
        if self.is_exports(place) {
            return Some(self.export_all(value));
        }
        match self.exported_name(place) {
            Some(name) => Some(self.export(name, value)),
            None => self.prototype_method(place, value),
        }
    }

    /// Makes a value the global of this name, which is how other files find it.
    fn export(&mut self, name: &str, value: Node) -> Expr {
        let (value, span) = (bare(value), self.cx.span(value));
        let place = global(name, span);
        if is_function(value) {
            let own = part(value, "name").filter(|_| value.kind() != "method_definition");
            if let Some(own) = own.map(|own| self.cx.text(own)) {
                self.cx.imports.entry(own.into()).or_insert(name.into());
            }
            self.named_function(name, value, false);
        } else if value.kind() == "class" && part(value, "name").is_none() {
            self.class(value, name);
        } else if self.cx.text(value) != name {
            let value = self.expression(value);
            self.cx.assign(place.clone(), value, span);
        }
        place
    }

    /// `module.exports = value`
    fn export_all(&mut self, value: Node) -> Expr {
        if value.kind() != "object" {
            return self.export(self.stem, value);
        }
        for entry in children(value) {
            let key = ["key", "name"].map(|name| entry.child_by_field_name(name));
            match key[0].or(key[1]).and_then(|key| self.key_name(key)) {
                Some(name) => self.export(&name, part(entry, "value").unwrap_or(entry)),
                None => self.expression(part(entry, "value").unwrap_or(entry)),
            };
        }
        global(self.stem, self.cx.span(value))
    }

    pub(super) fn export_statement(&mut self, node: Node) -> Option<()> {
        let is_default = super::has_token(node, "default") || super::has_token(node, "=");
        if let Some(declaration) = part(node, "declaration") {
            self.statement(declaration);
            if let Some(name) = part(declaration, "name").filter(|_| is_default) {
                self.export(self.stem, name);
            }
        } else if is_default {
            self.export(self.stem, children(node).pop()?);
        } else if part(node, "source").is_none() {
            for specifier in children(node).into_iter().flat_map(children) {
                if let Some((name, alias)) = part(specifier, "name").zip(part(specifier, "alias")) {
                    let alias = Some(self.cx.text(alias)).filter(|alias| *alias != "default");
                    self.export(alias.unwrap_or(self.stem), name);
                }
            }
        }
        Some(())
    }
}
