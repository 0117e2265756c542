//! What Go's compiler refuses: names that are undeclared, declared twice or unused, and labels.

use rustc_hash::{FxHashMap, FxHashSet};
use tree_sitter::Node;

use crate::lang::defect::{Certainty, Flaw};
use crate::lang::index::folder;
use crate::lang::script::validity::{Checks, Review};
use crate::lang::script::{children, fields};
use crate::lang::syntax::descendants;

pub const CHECKS: Checks = Checks {
    text: |_| (),
    scopes,
    functions: &["function_declaration", "method_declaration", "func_literal"],
    loops: &["for_statement"],
    switches: &[
        "expression_switch_statement",
        "type_switch_statement",
        "select_statement",
    ],
};

/// The names that a file declares for its package.
fn package_names(root: Node<'_>) -> Vec<Node<'_>> {
    let (mut names, mut pending) = (Vec::new(), children(root));
    while let Some(node) = pending.pop() {
        match node.kind() {
            "function_declaration" | "var_spec" | "const_spec" | "type_spec" | "type_alias" => {
                names.extend(fields(node, "name"))
            }
            "var_declaration" | "var_spec_list" | "const_declaration" | "type_declaration" => {
                pending.extend(children(node))
            }
            _ => {}
        }
    }
    names.retain(Node::is_named);
    names.sort_by_key(Node::start_byte);
    names
}

struct Walk<'w, 'r> {
    review: &'w mut Review<'r>,
    /// For each name, its declaration if it is a variable that has not been used.
    scopes: Vec<FxHashMap<&'r str, Option<Node<'r>>>>,
    /// The names that no function declares, each with whether a `.` follows it.
    outside: Vec<(Node<'r>, bool)>,
    /// The names that any function declares.
    locals: FxHashSet<&'r str>,
    labels: Vec<Node<'r>>,
    jumps: Vec<Node<'r>>,
}

fn scopes(review: &mut Review) {
    let root = review.root;
    let own = package_names(root);
    let is_unique = |name: &&Node| !matches!(review.text(**name), "_" | "init");
    let unique: Vec<Node> = own.iter().filter(is_unique).copied().collect();
    review.duplicates(unique);
    let (scopes, outside, locals, labels, jumps) = Default::default();
    let mut walk = Walk {
        review,
        scopes,
        outside,
        locals,
        labels,
        jumps,
    };
    for item in children(root) {
        let is_declaration =
            item.kind().ends_with("_declaration") && item.kind() != "short_var_declaration";
        if !is_declaration && item.kind() != "package_clause" && !walk.review.syntax.is_fragment {
            let message = "a statement stands outside all functions".to_owned();
            walk.review
                .report(Certainty::Certain, Flaw::Misplaced, item, message);
        }
        walk.visit(item);
    }
    let Walk {
        mut outside,
        locals,
        ..
    } = walk;
    if review.syntax.is_fragment {
        return;
    }
    let own: FxHashSet<&str> = own.iter().map(|it| review.text(*it)).collect();
    outside.retain(|(it, _)| !own.contains(review.text(*it)));
    let is_open = imports(review, &mut outside);
    outside.retain(|(it, _)| !review.system.declared.has(review.text(*it)));
    if review.checks_names() && !is_open && !outside.is_empty() {
        not_in_package(review, outside, &locals);
    }
}

/// Reports unused imports, and takes the uses of the others out of `outside`. Tells whether an
/// import may declare names that its path does not show.
fn imports<'r>(review: &mut Review<'r>, outside: &mut Vec<(Node<'r>, bool)>) -> bool {
    let declarations = children(review.root)
        .into_iter()
        .filter(|it| it.kind() == "import_declaration");
    let (mut is_open, mut guessed) = (false, Vec::new());
    let mut seen = FxHashSet::default();
    let mut unbound = FxHashSet::from_iter(outside.iter().map(|(it, _)| review.text(*it)));
    for import in declarations
        .flat_map(descendants)
        .filter(|it| it.kind() == "import_spec")
    {
        let alias = import.child_by_field_name("name").map(|it| review.text(it));
        let path = import
            .child_by_field_name("path")
            .map_or("", |it| review.text(it))
            .trim_matches(['"', '`']);
        let is_version = |part: &str| {
            part.strip_prefix('v')
                .is_some_and(|it| it.parse::<u32>().is_ok())
        };
        let name = alias
            .or(path.rsplit('/').find(|part| !is_version(part)))
            .unwrap_or_default();
        let name = name
            .trim_start_matches("go-")
            .split(['.', '-'])
            .find(|it| !it.is_empty())
            .unwrap_or(name);
        let is_sure = alias.is_some() || review.system.headers.has(path);
        let is_used = unbound.remove(name);
        is_open |= name == ".";
        if matches!(name, "_" | "." | "C") {
            continue;
        } else if is_sure && !seen.insert(name) {
            review.redeclared(import);
        } else if !is_used && is_sure {
            review.report(
                Certainty::Certain,
                Flaw::Unused,
                import,
                format!("`{path}` is imported and not used"),
            );
        } else if !is_used {
            guessed.push((import, path));
        }
    }
    outside.retain(|(it, _)| unbound.contains(review.text(*it)));
    let is_qualifier =
        |(it, qualifies): &(Node, bool)| *qualifies && !review.system.headers.has(review.text(*it));
    if !guessed.is_empty() && outside.iter().any(is_qualifier) {
        outside.retain(|it| !is_qualifier(it));
        return is_open;
    }
    for (import, path) in guessed {
        review.report(
            Certainty::Likely,
            Flaw::Unused,
            import,
            format!("`{path}` is imported and not used"),
        );
    }
    is_open
}

/// Reports the names that no other file of the package declares either.
fn not_in_package<'r>(
    review: &mut Review<'r>,
    mut outside: Vec<(Node<'r>, bool)>,
    locals: &FxHashSet<&str>,
) {
    let (main, paths) = (&review.source.path, review.paths());
    if paths.len() <= 1 {
        // The rest of the package is absent. It would hardly declare a local's or a package's name.
        outside.retain(|(it, qualifies)| {
            locals.contains(review.text(*it))
                || *qualifies && review.system.headers.has(review.text(*it))
        });
    }
    for path in paths
        .iter()
        .filter(|it| it.ends_with(".go") && *it != main && folder(it) == folder(main))
    {
        let Some(other) = review.file(path) else {
            return;
        };
        if outside
            .iter()
            .any(|(it, _)| other.source.text.contains(review.text(*it)))
            && let Some(other) = other.syntax()
        {
            let names: FxHashSet<&str> = package_names(other.tree.root_node())
                .iter()
                .map(|it| &other.text[it.byte_range()])
                .collect();
            outside.retain(|(it, _)| !names.contains(review.text(*it)));
        }
    }
    review.undeclared(&outside.iter().map(|(it, _)| *it).collect::<Vec<_>>());
}

impl<'r> Walk<'_, 'r> {
    fn in_scope(&mut self, walk: impl FnOnce(&mut Self)) {
        self.scopes.push(FxHashMap::default());
        walk(self);
        for unused in self
            .scopes
            .pop()
            .unwrap_or_default()
            .into_values()
            .flatten()
        {
            let message = format!("`{}` is declared and not used", self.review.text(unused));
            if !self.review.syntax.is_fragment {
                self.review
                    .report(Certainty::Certain, Flaw::Unused, unused, message);
            }
        }
    }

    fn declare(&mut self, name: Node<'r>, is_variable: bool) {
        let text = self.review.text(name);
        if let Some(scope) = self
            .scopes
            .last_mut()
            .filter(|_| text != "_" && name.is_named())
        {
            self.locals.insert(text);
            if scope.insert(text, is_variable.then_some(name)).is_some() {
                self.review.redeclared(name);
            }
        }
    }

    /// Tells whether a function declares the name.
    fn mark(&mut self, name: Node, is_read: bool) -> bool {
        let text = self.review.text(name);
        let found = self
            .scopes
            .iter_mut()
            .rev()
            .find_map(|scope| scope.get_mut(text));
        found.map(|unused| unused.take_if(|_| is_read)).is_some() || text == "_"
    }

    fn refer(&mut self, name: Node<'r>, is_read: bool, qualifies: bool) {
        if !self.mark(name, is_read) {
            self.outside.push((name, qualifies));
        }
    }

    fn all(&mut self, node: Node<'r>) {
        children(node)
            .into_iter()
            .for_each(|child| self.visit(child));
    }

    fn parts(&mut self, node: Node<'r>, names: &[&str]) {
        names
            .iter()
            .flat_map(|name| fields(node, name))
            .for_each(|it| self.visit(it));
    }

    fn visit(&mut self, node: Node<'r>) {
        let part = |name| node.child_by_field_name(name);
        match node.kind() {
            "identifier" | "type_identifier" => self.refer(node, true, false),
            "qualified_type" => part("package")
                .into_iter()
                .for_each(|it| self.refer(it, true, true)),
            "selector_expression" => match part("operand").filter(|it| it.kind() == "identifier") {
                Some(name) => self.refer(name, true, true),
                None => self.parts(node, &["operand"]),
            },
            "keyed_element" => {
                // A plain key may be a field's name.
                match part("key")
                    .and_then(|it| it.named_child(0))
                    .filter(|it| it.kind() == "identifier")
                {
                    Some(key) => drop(self.mark(key, true)),
                    None => self.parts(node, &["key"]),
                }
                self.parts(node, &["value"]);
            }
            "function_declaration" | "method_declaration" | "func_literal" => self.function(node),
            "parameter_declaration"
            | "variadic_parameter_declaration"
            | "type_parameter_declaration" => self.parts(node, &["type"]),
            "var_spec" | "const_spec" => {
                self.parts(node, &["type", "value"]);
                fields(node, "name")
                    .into_iter()
                    .for_each(|it| self.declare(it, node.kind() == "var_spec"));
            }
            "type_spec" | "type_alias" => {
                part("name").inspect(|it| self.declare(*it, false));
                self.in_scope(|it| {
                    it.parameters(part("type_parameters"));
                    it.parts(node, &["type_parameters", "type"]);
                });
            }
            "short_var_declaration"
            | "assignment_statement"
            | "range_clause"
            | "receive_statement" => self.assignment(node),
            "type_switch_statement" => self.in_scope(|it| {
                it.parts(node, &["initializer", "value"]);
                it.in_scope(|it| {
                    part("alias")
                        .map(children)
                        .unwrap_or_default()
                        .into_iter()
                        .for_each(|name| it.declare(name, true));
                    children(node)
                        .into_iter()
                        .filter(|it| it.kind().ends_with("_case"))
                        .for_each(|case| it.visit(case));
                });
            }),
            "block"
            | "if_statement"
            | "for_statement"
            | "expression_switch_statement"
            | "expression_case"
            | "type_case"
            | "default_case"
            | "communication_case" => self.in_scope(|it| it.all(node)),
            "labeled_statement" => {
                self.labels
                    .extend(part("label").filter(|it| self.review.text(*it) != "_"));
                children(node)
                    .into_iter()
                    .skip(1)
                    .for_each(|it| self.visit(it));
            }
            "label_name" => self.jumps.push(node),
            _ => self.all(node),
        }
    }

    fn assignment(&mut self, node: Node<'r>) {
        self.parts(node, &["right"]);
        let has = |symbol: &str| {
            node.children(&mut node.walk())
                .any(|it| it.kind() == symbol)
        };
        let targets = node
            .child_by_field_name("left")
            .map(children)
            .unwrap_or_default();
        let mut is_new = false;
        for target in targets {
            let name = self.review.text(target);
            if target.kind() != "identifier" {
                self.visit(target);
            } else if !has(":=") {
                self.refer(target, !has("="), false);
            } else if name != "_" && !self.scopes.last().is_some_and(|it| it.contains_key(name)) {
                is_new = true;
                self.declare(target, true);
            }
        }
        if !is_new && node.kind() == "short_var_declaration" {
            let message = "no name on the left of `:=` is new".to_owned();
            self.review
                .report(Certainty::Certain, Flaw::Redeclared, node, message);
        }
    }

    fn parameters(&mut self, list: Option<Node<'r>>) {
        for parameter in list.map(children).unwrap_or_default() {
            if parameter.kind().ends_with("parameter_declaration") {
                fields(parameter, "name")
                    .into_iter()
                    .for_each(|it| self.declare(it, false));
            }
        }
    }

    fn function(&mut self, node: Node<'r>) {
        let part = |name| node.child_by_field_name(name);
        let outer = (
            std::mem::take(&mut self.labels),
            std::mem::take(&mut self.jumps),
        );
        self.in_scope(|it| {
            let arguments = part("receiver")
                .into_iter()
                .flat_map(descendants)
                .filter(|it| it.kind() == "type_arguments");
            let names = arguments
                .flat_map(descendants)
                .filter(|it| it.kind() == "type_identifier");
            names.for_each(|name| it.declare(name, false));
            it.parameters(part("type_parameters"));
            it.parts(
                node,
                &["type_parameters", "receiver", "parameters", "result"],
            );
            for list in ["receiver", "parameters", "result"] {
                it.parameters(part(list));
            }
            part("body").inspect(|body| it.all(*body));
        });
        let labels = std::mem::replace(&mut self.labels, outer.0);
        let jumps = std::mem::replace(&mut self.jumps, outer.1);
        self.review.labels(&labels, &jumps);
        let used = FxHashSet::from_iter(jumps.iter().map(|it| self.review.text(*it)));
        for label in labels {
            let name = self.review.text(label);
            if !used.contains(name) {
                self.review.report(
                    Certainty::Certain,
                    Flaw::Unused,
                    label,
                    format!("the label `{name}` is not used"),
                );
            }
        }
    }
}
