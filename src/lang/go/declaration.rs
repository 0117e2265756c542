//! A file's imports, functions and methods.

use tree_sitter::Node;

use super::Go;
use crate::ir::{Expr, Traits, Type};
use crate::lang::script::{Binding, Lower, named_type};
use crate::lang::syntax::{children, descendants, fields};

/// The name under which a package is known, by the conventions for its path.
pub(super) fn package_name(path: &str) -> &str {
    let is_version = |part: &str| {
        part.strip_prefix('v')
            .is_some_and(|digits| digits.parse::<u32>().is_ok())
    };
    let last = path.rsplit('/').find(|part| !is_version(part));
    let mut words = last
        .unwrap_or(path)
        .trim_start_matches("go-")
        .split(['.', '-']);
    words.find(|it| !it.is_empty()).unwrap_or(path)
}

/// The names that a file declares for its package.
pub(super) fn package_names(root: Node<'_>) -> Vec<Node<'_>> {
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

fn is_variadic(function: Node) -> bool {
    let parameters = function.child_by_field_name("parameters").map(children);
    parameters
        .and_then(|mut all| all.pop())
        .is_some_and(|last| last.kind() == "variadic_parameter_declaration")
}

impl Go<'_> {
    /// Go's declarations have no order, so each is lowered after those that it may need.
    pub(super) fn file(&mut self, root: Node) {
        for name in package_names(root) {
            let is_init = self.cx.text(name) == "init";
            self.bind(
                name,
                if is_init {
                    Binding::Loose
                } else {
                    Binding::Unique
                },
            );
        }
        let mut items = children(root);
        for item in &items {
            let kind = item.kind();
            if kind == "short_var_declaration"
                || !kind.ends_with("_declaration") && kind != "package_clause"
            {
                self.cx
                    .misplace(*item, "a statement stands outside all functions");
            }
        }
        items.sort_by_key(|item| match item.kind() {
            "import_declaration" => 0,
            "type_declaration" => 1,
            "const_declaration" => 2,
            "function_declaration" | "method_declaration" => 4,
            _ => 3,
        });
        items.into_iter().for_each(|item| self.statement(item));
    }

    pub(super) fn import(&mut self, node: Node) {
        if node.kind() != "import_spec" {
            return children(node)
                .into_iter()
                .for_each(|spec| self.import(spec));
        }
        let path = self.part(node, "path").trim_matches(['"', '`']);
        let name = package_name(path);
        let alias = match self.part(node, "name") {
            "" => name,
            "_" | "." => return,
            alias => alias,
        };
        // These share their names with html/template and crypto/rand, which are safer.
        let label = match path {
            "text/template" => super::library::TEXT_TEMPLATE,
            "math/rand" | "math/rand/v2" => "math.rand",
            _ => name,
        };
        self.cx.imports.insert(alias.into(), label.into());
    }

    pub(super) fn named_function(&mut self, node: Node) -> Option<()> {
        let (name, span) = (self.part(node, "name"), self.cx.span(node));
        let receiver = node
            .child_by_field_name("receiver")
            .and_then(|list| children(list).pop());
        if name == "init" && receiver.is_none() {
            // Nothing can name it: it runs once, after the package's variables are set.
            let init = self.function_literal(node);
            self.cx.call(init, Vec::new(), Vec::new(), span);
            return Some(());
        }
        let owner = match receiver {
            Some(receiver) => Some(self.type_name(receiver.child_by_field_name("type")?)?),
            None => None,
        };
        let traits = Traits {
            has_receiver: owner.is_some(),
            owner: owner.clone(),
            is_variadic: is_variadic(node),
            ..Traits::default()
        };
        self.function(name, self.result_type(node), traits, span, |go| {
            if let Some((receiver, owner)) = receiver.zip(owner) {
                let (name, span) = (go.part(receiver, "name"), go.cx.span(receiver));
                go.cx.parameter(name, named_type(&owner), span);
            }
            go.function_body(node);
        });
        Some(())
    }

    pub(super) fn function_literal(&mut self, node: Node) -> Expr {
        let traits = Traits {
            is_variadic: is_variadic(node),
            ..Traits::default()
        };
        let span = self.cx.span(node);
        self.closure("<func>", traits, span, |go| go.function_body(node))
    }

    /// Unknown for several results, which are a tuple.
    fn result_type(&self, function: Node) -> Type {
        match function.child_by_field_name("result") {
            Some(list) if list.kind() == "parameter_list" => match children(list)[..] {
                [only] if fields(only, "name").len() < 2 => self.declared_type(only),
                _ => Type::Unknown,
            },
            Some(ty) => self.type_of(ty),
            None => Type::Unknown,
        }
    }

    /// Declares the names in these fields of a function or a type. Their types are looked up first,
    /// since a parameter may have the name of its type's package.
    pub(super) fn bind_head(&mut self, node: Node, lists: &[&str]) {
        let parts = |names: &[&str]| Vec::from_iter(names.iter().flat_map(|it| fields(node, it)));
        let declared = |names| {
            let groups = parts(names).into_iter().flat_map(children);
            let groups = groups.filter(|it| it.kind().ends_with("parameter_declaration"));
            groups.flat_map(|it| fields(it, "name"))
        };
        let arguments = (parts(&["receiver"]).into_iter().flat_map(descendants))
            .filter(|it| it.kind() == "type_arguments")
            .flat_map(descendants)
            .filter(|it| it.kind() == "type_identifier");
        for name in arguments.chain(declared(&["type_parameters"])) {
            self.bind(name, Binding::Unique);
        }
        for part in [parts(&["type_parameters"]), parts(lists)].concat() {
            self.cx.resolve_all(part);
        }
        declared(lists).for_each(|name| self.bind(name, Binding::Unique));
    }

    fn function_body(&mut self, node: Node) {
        self.bind_head(node, &["receiver", "parameters", "result"]);
        let list = |name| {
            node.child_by_field_name(name)
                .filter(|list| list.kind() == "parameter_list")
                .map(children)
                .unwrap_or_default()
        };
        for group in list("parameters") {
            let (ty, names) = (self.declared_type(group), fields(group, "name"));
            if names.is_empty() {
                self.cx.parameter("_", ty.clone(), self.cx.span(group));
            }
            for name in names {
                self.cx
                    .parameter(self.cx.text(name), ty.clone(), self.cx.span(name));
            }
        }
        let mut results = Vec::new();
        for group in list("result") {
            for name in fields(group, "name") {
                results.extend(self.declare_zero(name, group));
            }
        }
        let outer = std::mem::replace(&mut self.results, results);
        if let Some(body) = node.child_by_field_name("body") {
            self.statements(body);
        }
        self.results = outer;
    }
}
