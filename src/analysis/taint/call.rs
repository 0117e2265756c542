//! Finds what a call means: a flow, a function of the project, or a guess from its name.

use std::rc::Rc;

use smol_str::format_smolstr;

use super::Machine;
use super::run::type_label;
use super::state::Slot;
use super::value::{Facts, Id, Safe, Shape, learn};
use crate::analysis::naming;
use crate::ir::{CONSTRUCTOR, Call, Expr, ExprKind, Function, Name, Span};
use crate::rules::{Kind, Op, Operand, Threat};
use crate::source::Language;

const SUPER: &str = "<super>";

pub struct Site<'s> {
    pub label: Name,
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

    pub fn all_args(&self) -> Vec<Id> {
        self.args
            .iter()
            .copied()
            .chain(self.keywords.iter().map(|(_, value)| *value))
            .collect()
    }
}

impl Machine<'_> {
    /// `None` if the call does not return.
    pub(super) fn call(&mut self, call: &Call, span: Span) -> Option<Id> {
        let mut args: Vec<Id> = call.args.iter().map(|arg| self.evaluate(arg)).collect();
        let named = args.split_off(args.len().saturating_sub(call.keywords.len()));
        let keywords = call.keywords.iter().cloned().zip(named).collect();
        let mut site = Site {
            label: call
                .callee
                .name
                .split('(')
                .next()?
                .replace("::", ".")
                .into(),
            receiver: None,
            args,
            keywords,
            span,
            call: Some(call),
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
        if let Shape::Closure(function, around) = self.values[value].shape.clone()
            && (!around.is_empty() || self.values[value].label != site.label)
        {
            return self.project_call(&function, &around, &site);
        }
        if site.label.is_empty()
            || self
                .flows
                .call(self.language, &self.values[value].label)
                .is_some()
        {
            site.label = self.values[value].label.clone();
        }
        self.named_call(site)
    }

    fn named_call(&mut self, mut site: Site) -> Option<Id> {
        if let Some(result) = self.builtin(&site) {
            return Some(result);
        }
        let file = self.frame().function.span.file;
        let flow = self.flows.call(self.language, &site.label);
        // A function of the same file hides a library's of the same name.
        let own = self
            .project
            .function(file, &site.label, site.args.len(), flow.is_none());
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
        match self
            .project
            .method(file, &class.name, CONSTRUCTOR, site.args.len())
        {
            _ if class.is_enum => {}
            Some(constructor) => {
                site.receiver = Some(object);
                self.project_call(&constructor, &[], &site)?;
            }
            None => {
                site.args
                    .iter()
                    .for_each(|arg| self.put(object, None, *arg));
                for (name, value) in &site.keywords {
                    let key = self.values.text(name);
                    self.put(object, Some(key), *value);
                }
            }
        }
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
        // In Java, whatever method a lambda is called by is the lambda.
        if self.language == Language::Java
            && matches!(self.values[receiver].shape, Shape::Closure(..))
        {
            return self.value_call(receiver, site);
        }
        if let Some(stored) = self
            .entry(receiver, name, site.span)
            .filter(|it| matches!(self.values[*it].shape, Shape::Closure(..)))
        {
            return self.value_call(stored, site);
        }
        let mut labels = self.labels(receiver, type_label(&owner.ty), name);
        let mut classes: Vec<Name> = labels
            .iter()
            .filter_map(|label| Some(label.rsplit_once('.')?.0.into()))
            .collect();
        if is_super {
            let own = self.project.lineage(
                file,
                self.frame()
                    .function
                    .traits
                    .owner
                    .as_deref()
                    .unwrap_or_default(),
            );
            classes = own
                .first()
                .map(|class| class.bases.clone())
                .unwrap_or_default();
        }
        let inherited = classes
            .iter()
            .flat_map(|class| self.project.lineage(file, class))
            .flat_map(|class| class.bases.clone());
        labels.extend(inherited.map(|base| format_smolstr!("{base}.{name}")));
        site.label = labels[0].clone();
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
        match (
            own.or_else(|| {
                is_module.then(|| self.project.function(file, &site.label, arity, true))?
            }),
            flow,
        ) {
            (Some(function), _) => self.project_call(&function, &[], &site),
            (None, Some((flow, _))) => {
                // The flow knows the method's name alone, and the object may be anything.
                if flow.cleans.is_empty() && matches!(flow.op, None | Some(Op::Get)) {
                    self.guess_sinks(&site);
                }
                self.apply(flow, &site)
            }
            (None, None) if is_module && !self.project.lineage(file, &site.label).is_empty() => {
                self.named_call(Site {
                    receiver: None,
                    ..site
                })
            }
            (None, None) => Some(self.unknown_call(&site)),
        }
    }

    fn project_call(&mut self, function: &Rc<Function>, around: &[u32], site: &Site) -> Option<Id> {
        let (params, traits) = (&function.signature.params, &function.traits);
        let mut given: Vec<Option<Id>> = traits
            .has_receiver
            .then_some(site.receiver)
            .into_iter()
            .chain(site.args.iter().map(|arg| Some(*arg)))
            .collect();
        let is_spare = |(name, _): &&(Name, Id)| params.iter().all(|param| param.name != *name);
        let spare: Vec<&(Name, Id)> = site.keywords.iter().filter(is_spare).collect();
        if traits.is_variadic
            && !params.is_empty()
            && (given.len() >= params.len() || !spare.is_empty())
        {
            given.resize(given.len().max(params.len() - 1), None);
            let rest = self.new_object("", site.span);
            given
                .split_off(params.len() - 1)
                .into_iter()
                .flatten()
                .for_each(|arg| self.put(rest, None, arg));
            for (name, value) in spare {
                let key = self.values.text(name);
                self.put(rest, Some(key), *value);
            }
            given.push(Some(rest));
        }
        given.resize(params.len(), None);
        for (name, value) in &site.keywords {
            params
                .iter()
                .position(|param| param.name == *name)
                .inspect(|at| given[*at] = Some(*value));
        }
        let data: Vec<Id> = given.iter().flatten().map(|arg| self.data(*arg)).collect();
        let is_tainted = data.iter().any(|arg| self.values[*arg].tainted);
        // With trusted arguments a callee matters only for the untrusted data that it fetches.
        // The second half of the budget is kept for the callees that get some.
        let is_near = self.frames.len() < super::TRUSTED_DEPTH && self.fuel > super::FUEL / 2
            || self.in_focus(function.span);
        if !self.can_enter(function)
            || self.is_loading && self.frames.len() > 1
            || !is_tainted && !is_near
        {
            return Some(self.values.derived(data, site.span));
        }
        let key = (
            function.span,
            given
                .iter()
                .map(|arg| arg.and_then(|arg| self.values.as_key(arg)))
                .collect(),
        );
        let is_summarised = !is_tainted
            && around.is_empty()
            && !traits.has_receiver
            && traits.by_reference.is_empty()
            && !self.in_focus(function.span)
            && given.iter().flatten().all(|arg| !self.is_object(*arg));
        if let Some((result, facts)) = self.summaries.get(&key).filter(|_| is_summarised).cloned() {
            learn(Rc::make_mut(&mut self.state.facts), &facts);
            return result;
        }
        for arg in given
            .iter()
            .flatten()
            .filter(|arg| self.values[**arg].tainted)
            .copied()
            .collect::<Vec<_>>()
        {
            self.note(
                arg,
                site.span,
                format!("it is passed to `{}`", function.name),
            );
        }
        let before = self.state.facts.clone();
        let frame = self.frame_count + 1;
        let result = self.enter(function, around, &given, site.span);
        for &position in &traits.by_reference {
            let left = self
                .state
                .slots
                .get(&Slot::Var(frame, position as u32))
                .copied();
            if let Some(value) = left.filter(|value| Some(*value) != given[position]) {
                let operand = Operand::Arg(position - usize::from(traits.has_receiver));
                self.write_into(&operand, value, site);
            }
        }
        if is_summarised && result.is_none_or(|result| !self.is_object(result)) {
            let gained = self
                .state
                .facts
                .iter()
                .filter(|(id, safe)| before.get(id) != Some(safe));
            self.summaries.insert(
                key,
                (result, gained.map(|(id, safe)| (*id, *safe)).collect()),
            );
        }
        let result = result?;
        if self.values[result].tainted {
            self.note(
                result,
                site.span,
                format!("it comes back from `{}`", function.name),
            );
        } else if let (Some(class), true) = (
            type_label(&function.signature.returns),
            self.values[result].label.is_empty(),
        ) {
            let is_constant = matches!(self.values[result].shape, Shape::Int(_) | Shape::Text(_));
            self.values[result].label = if is_constant {
                Name::default()
            } else {
                class.into()
            };
        }
        Some(result)
    }

    /// Calls each function among the arguments, and gives their results.
    pub(super) fn call_back(&mut self, site: &Site, labels: &[String], data: Id) -> Vec<Id> {
        let mut results = Vec::new();
        for arg in site.all_args() {
            let Shape::Closure(function, around) = self.values[arg].shape.clone() else {
                continue;
            };
            let is_idle = self.is_loading
                || !self.values[data].tainted
                    && self.frames.len() > super::TRUSTED_DEPTH
                    && !self.in_focus(function.span);
            if is_idle || !self.can_enter(&function) {
                continue;
            }
            let args = self.parameters(
                &function,
                labels,
                self.values[data]
                    .tainted
                    .then(|| Shape::Derived(vec![data])),
            );
            // It may run later, or never: what it checks holds for it alone.
            let before = self.state.clone();
            match self.enter(&function, &around, &args, site.span) {
                Some(result) => {
                    results.push(result);
                    (self.state.facts, self.state.is_plain_response) =
                        (before.facts, before.is_plain_response);
                }
                None => self.state = before,
            }
        }
        results
    }

    /// The data that a call is given.
    pub(super) fn given(&mut self, site: &Site) -> Vec<Id> {
        // A bare method's `this` stands for its fields, and says nothing of its other methods. And
        // an undefined name that has methods is a module.
        let entry = &self.frames[0].function;
        let is_own = |it: &Id| {
            let is_this = entry.traits.has_receiver && entry.vars[0].span == self.values[*it].span;
            is_this && matches!(self.values[*it].shape, Shape::Source(_)) || self.free.contains(it)
        };
        let all: Vec<Id> = site
            .receiver
            .filter(|it| !is_own(it))
            .into_iter()
            .chain(site.all_args())
            .collect();
        all.into_iter().map(|value| self.data(value)).collect()
    }

    pub(super) fn result_label(&self, site: &Site) -> Name {
        let is_class = site.name().starts_with(char::is_uppercase) && self.language != Language::Go;
        if is_class {
            site.label.clone()
        } else {
            format_smolstr!("{}()", site.label)
        }
    }

    /// Neither a flow nor a body is at hand.
    fn unknown_call(&mut self, site: &Site) -> Id {
        self.guess_sinks(site);
        let mut from = self.given(site);
        let data = self.values.derived(from.clone(), site.span);
        let results = self.call_back(site, &[], data);
        from.extend(results.into_iter().map(|result| self.data(result)));
        let (role, is_wary) = (
            naming::role(site.name()),
            self.threats.contains(&Threat::Unseen),
        );
        if is_wary {
            self.guess_command(site);
        }
        // A translation gives back the program's own text.
        let is_source =
            is_wary && role.is_none() && site.name() != "_" && !site.name().contains("gettext");
        let source = is_source.then(|| self.values.add(Shape::Source(Threat::Unseen), site.span));
        let mut result = self
            .values
            .derived(from.iter().copied().chain(source).collect(), site.span);
        let checked = |it: &Self| {
            site.all_args()
                .into_iter()
                .chain(
                    from.iter()
                        .copied()
                        .skip(usize::from(site.receiver.is_some())),
                )
                .flat_map(|arg| it.values.fact(arg, Safe::ALL))
                .collect::<Facts>()
        };
        match role {
            Some(naming::Role::Test | naming::Role::Validator) if is_wary => {}
            Some(naming::Role::Sanitiser) => result = self.cleaned(result, &[Kind::All], site.span),
            Some(naming::Role::Test) => {
                result = self.values.test(Facts::default(), checked(self), site.span)
            }
            Some(naming::Role::Validator) => {
                let facts = checked(self);
                learn(Rc::make_mut(&mut self.state.facts), &facts);
            }
            None => {}
        }
        self.values[result].label = self.result_label(site);
        result
    }

    /// One of the several results of a function with several returns, each as its return knew it.
    fn of_each_result(
        &mut self,
        results: Id,
        options: &[(Id, Safe)],
        position: i128,
        span: Span,
    ) -> Id {
        let (key, known) = (
            self.values.int(position),
            self.returns.get(&results).cloned().unwrap_or_default(),
        );
        let none = Facts::default();
        let elements: Vec<Id> = options
            .iter()
            .map(|(tuple, _)| self.element(*tuple, Some(key), span))
            .collect();
        let facts = |tuple: Id| {
            known
                .iter()
                .find(|(it, _)| *it == tuple)
                .map_or(&none, |(_, facts)| &**facts)
        };
        super::state::merge(
            &mut self.values,
            elements
                .into_iter()
                .zip(options.iter().map(|(tuple, _)| facts(*tuple)))
                .collect(),
            span,
        )
    }

    fn builtin(&mut self, site: &Site) -> Option<Id> {
        Some(match (site.label.as_str(), &site.args[..]) {
            ("<number>", [value]) => self.as_number(*value),
            ("<in>", [whole, part]) => self.contains(*whole, *part, site.span),
            ("<key>", [collection]) => {
                let keys = self
                    .entries(*collection)
                    .map(|entries| entries.keys.clone())
                    .unwrap_or_default();
                self.values
                    .derived([&keys[..], &[*collection]].concat(), site.span)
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
                        let [if_false, if_true] = self.values[*results]
                            .when
                            .as_deref()
                            .cloned()
                            .unwrap_or_default();
                        self.values.test(if_true, if_false, site.span)
                    }
                }
            }
            _ => return None,
        })
    }
}
