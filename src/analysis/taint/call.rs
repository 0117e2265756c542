//! Finds what a call means: a flow, a function of the project, or a guess from its name.

use smol_str::{StrExt, format_smolstr};

use super::evaluate::Labels;
use super::run::type_label;
use super::safe::{Facts, Safe};
use super::value::{Id, Parts, Shape};
use super::{LOOKUP, Tracker};
use crate::ir::{CONSTRUCTOR, Call, Expr, ExprKind, Name, Span};
use crate::rules::{Op, Setup};

const SUPER: &str = "<super>";

#[derive(Clone)]
pub struct Site<'s> {
    pub label: Name,
    /// All that a method has, by what its object is and was declared to be.
    pub labels: Labels,
    /// The settings in force for its sinks.
    pub setup: Setup,
    pub receiver: Option<Id>,
    /// Without the named ones.
    pub args: Vec<Id>,
    pub keywords: Vec<(Name, Id)>,
    pub span: Span,
    /// For a flow that writes into an operand.
    pub call: Option<&'s Call>,
}

impl Site<'_> {
    pub fn plain(label: Name, receiver: Option<Id>, args: Vec<Id>, span: Span) -> Self {
        Site {
            label,
            labels: Labels::new(),
            setup: 0,
            receiver,
            args,
            keywords: Vec::new(),
            span,
            call: None,
        }
    }

    pub fn name(&self) -> &str {
        self.label.rsplit('.').next().unwrap_or_default()
    }

    pub fn all_labels(&self) -> &[Name] {
        match self.labels.is_empty() {
            true => std::slice::from_ref(&self.label),
            false => &self.labels,
        }
    }

    pub fn all_args(&self) -> Parts {
        let named = self.keywords.iter().map(|(_, value)| *value);
        self.args.iter().copied().chain(named).collect()
    }
}

impl Tracker<'_> {
    /// `None` if the call does not return.
    pub(super) fn call(&mut self, call: &Call, span: Span) -> Option<Id> {
        self.spend(3 * LOOKUP)?;
        let mut args: Vec<Id> = call.args.iter().map(|arg| self.evaluate(arg)).collect();
        if self.semantics.lends_variables {
            self.lend_variables(call);
        }
        let named = args.split_off(args.len().saturating_sub(call.keywords.len()));
        let keywords = call.keywords.iter().cloned().zip(named).collect();
        let name = call.callee.name.split('(').next()?;
        let mut site = Site {
            keywords,
            call: Some(call),
            ..Site::plain(name.replace_smolstr("::", "."), None, args, span)
        };
        match call.target.as_ref().map(|target| (&target.kind, target)) {
            Some((ExprKind::Field(owner, method), _)) => {
                self.method_call(owner, &method.field().name, site)
            }
            Some((_, target)) => {
                let value = self.evaluate(target);
                if let ExprKind::Global(name) = &target.kind {
                    site.label = name.clone();
                }
                self.value_call(value, site)
            }
            None => self.named_call(site),
        }
    }

    pub(super) fn value_call(&mut self, value: Id, mut site: Site) -> Option<Id> {
        // A flow may call its operand, and that another.
        let _level = self.values.budget.descend()?;
        if let Shape::Closure(function, around) = self.values[value].shape.clone()
            && (!around.is_empty() || self.values[value].label != site.label)
        {
            return self.project_call(&function, &around, &site);
        }
        if let Some(method) = self.own_method(value, &self.semantics.call_methods, site.args.len())
        {
            site.receiver = Some(value);
            return self.project_call(&method, &[], &site);
        }
        // A function may be called by its name.
        if let Some(name) = self.values.as_text(value).filter(|it| !it.is_empty()) {
            if name.contains(char::is_whitespace) {
                return Some(self.values.unknown(site.span));
            }
            site.label = name.into();
        }
        let label = &self.values[value].label;
        if site.label.is_empty() || self.flows.call(self.language, label).is_some() {
            site.label = label.clone();
        }
        self.named_call(site)
    }

    fn named_call(&mut self, mut site: Site) -> Option<Id> {
        if let Some(result) = self.builtin(&site) {
            return Some(result);
        }
        let (file, arity) = (self.frame().function.span.file, site.args.len());
        let flow = self.flows.call(self.language, &site.label);
        // A function of the same file hides a library's of the same name.
        let own = (self.project).function(file, &site.label, arity, flow.is_none());
        match (own, flow) {
            (Some(function), _) => return self.project_call(&function, &[], &site),
            (None, Some((flow, _))) => return self.apply(flow, &site),
            (None, None) => {}
        }
        let lineage = self.project.lineage(file, &site.label);
        let Some(class) = lineage.first() else {
            return Some(self.unknown_call(&site));
        };
        let object = self.new_object(&class.name, site.span);
        match self.project.method(file, &class.name, CONSTRUCTOR, arity) {
            _ if class.is_enum => {}
            Some(constructor) => {
                site.receiver = Some(object);
                self.project_call(&constructor, &[], &site)?;
            }
            None => {
                site.args.iter().for_each(|it| self.put(object, None, *it));
                for (name, value) in &site.keywords {
                    let key = self.values.text(name);
                    self.put(object, Some(key), *value);
                }
            }
        }
        // It is set up as its unseen base classes are.
        site.labels = lineage.iter().flat_map(|it| it.bases.clone()).collect();
        site.receiver = Some(object);
        self.set_up(&site, true);
        Some(object)
    }

    fn method_call(&mut self, owner: &Expr, name: &Name, mut site: Site) -> Option<Id> {
        let file = self.frame().function.span.file;
        let (owner, is_super) = match &owner.kind {
            ExprKind::Field(this, field) if field.field().name == SUPER => (&**this, true),
            _ => (owner, false),
        };
        let receiver = self.evaluate(owner);
        site.receiver = Some(receiver);
        if self.semantics.lambdas_have_methods
            && matches!(self.values[receiver].shape, Shape::Closure(..))
        {
            return self.value_call(receiver, site);
        }
        if let Some(stored) = self.entry(receiver, name, site.span)
            && let Shape::Closure(..) = self.values[stored].shape
        {
            return self.value_call(stored, site);
        }
        let mut labels = self.labels(receiver, type_label(&owner.ty), name);
        let mut classes: Vec<Name> = labels
            .iter()
            .filter_map(|label| Some(label.rsplit_once('.')?.0.into()))
            .collect();
        if is_super {
            let class = self.frame().function.traits.owner.as_deref();
            let own = self.project.lineage(file, class.unwrap_or_default());
            classes = own.first().map_or(Vec::new(), |it| it.bases.clone());
        }
        let inherited = classes
            .iter()
            .flat_map(|class| self.project.lineage(file, class))
            .flat_map(|class| class.bases.clone());
        labels.extend(inherited.map(|base| format_smolstr!("{base}.{name}")));
        site.label = labels[0].clone();
        site.labels = labels.clone();
        let flows = labels
            .iter()
            .filter_map(|label| self.flows.call(self.language, label));
        let flow = flows.min_by_key(|(_, is_wildcard)| *is_wildcard);
        if let Some((flow, false)) = flow {
            return self.apply(flow, &site);
        }
        let arity = site.args.len();
        let own = classes
            .iter()
            .find_map(|class| self.project.method(file, class, name, arity));
        let is_module = matches!(owner.kind, ExprKind::Global(_) | ExprKind::Field(..))
            && !self.values[receiver].tainted;
        let function =
            || is_module.then(|| self.project.function(file, &site.label, arity, true))?;
        match (own.or_else(function), flow) {
            (Some(function), _) => self.project_call(&function, &[], &site),
            (None, Some((flow, _))) => {
                // The flow knows the method's name alone, and the object may be anything.
                if flow.cleans == Safe::NONE && matches!(flow.op, None | Some(Op::Get)) {
                    self.guess_sinks(&site);
                }
                self.apply(flow, &site)
            }
            (None, None) if is_module && !self.project.lineage(file, &site.label).is_empty() => {
                site.receiver = None;
                self.named_call(site)
            }
            (None, None) => Some(self.unknown_call(&site)),
        }
    }

    /// The data that a call is given.
    pub(super) fn given(&mut self, site: &Site) -> Vec<Id> {
        // A bare method's `this` stands for its fields, and says nothing of its other methods. And
        // an undefined name that has methods is a module.
        let entry = &self.frames[0].function;
        let is_own = |it: &Id| {
            let is_this = entry.traits.has_receiver
                && (entry.vars.first()).is_some_and(|this| this.span == self.values[*it].span);
            is_this && matches!(self.values[*it].shape, Shape::Source(_))
                || self.met.free.contains(it)
        };
        let receiver = site.receiver.filter(|it| !is_own(it));
        let all = receiver.into_iter().chain(site.all_args());
        all.map(|value| self.data(value)).collect()
    }

    pub(super) fn result_label(&self, site: &Site) -> Name {
        let is_class =
            site.name().starts_with(char::is_uppercase) && !self.semantics.capitals_export;
        if is_class {
            site.label.clone()
        } else {
            format_smolstr!("{}()", site.label)
        }
    }

    /// One of the several results of a function with several returns, each as its return knew it.
    fn of_each_result(
        &mut self,
        results: Id,
        options: &[(Id, Safe)],
        position: i128,
        span: Span,
    ) -> Id {
        let (key, none) = (self.values.int(position), Facts::default());
        let known = self.returns.get(&results).cloned().unwrap_or_default();
        let elements = options.iter().map(|(tuple, _)| {
            let element = self.element(*tuple, Some(key), span);
            (element, known.get(tuple).unwrap_or(&none))
        });
        let elements = elements.collect();
        self.merge(elements, span)
    }

    fn builtin(&mut self, site: &Site) -> Option<Id> {
        Some(match (site.label.as_str(), &site.args[..]) {
            ("<number>", [value]) => self.as_number(*value),
            ("<in>", [whole, part]) => self.contains(*whole, *part, site.span),
            ("<key>", [collection]) => {
                let keys = self.entries(*collection).map(|it| it.keys.entries());
                let keys = keys.into_iter().flatten().map(|(key, ())| key);
                let key = self
                    .values
                    .derived(keys.chain([*collection]).collect(), site.span);
                self.event("<key>", Some(*collection), &[], site.span, Some(key));
                key
            }
            ("<result>", [results, position]) => {
                match (self.is_object(*results), self.values.as_int(*position)) {
                    (true, Some(at))
                        if let Shape::Merge(options) = self.values[*results].shape.clone() =>
                    {
                        self.of_each_result(*results, &options, at, site.span)
                    }
                    (true, _) if self.values[*results].label.is_empty() => {
                        self.element(*results, Some(*position), site.span)
                    }
                    (_, Some(0)) => *results,
                    // An error is nil where a test has passed.
                    _ => {
                        let [if_false, if_true] =
                            self.values[*results].when.clone().unwrap_or_default();
                        self.values.test(if_true, if_false, site.span)
                    }
                }
            }
            _ => return None,
        })
    }
}
