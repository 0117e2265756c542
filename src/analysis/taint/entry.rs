//! What the parameters of a function hold when code that is not seen calls it, and which declared
//! types say anything of that.

use smol_str::format_smolstr;

use super::Tracker;
use super::run::type_label;
use super::value::{Id, Shape};
use crate::ir::{Function, Name, Type};
use crate::rules::{Flow, Safe};

impl<'m> Tracker<'m> {
    pub(super) fn holds_number(&self, ty: &Type) -> bool {
        ty.int().is_some() && self.semantics.enforces_types
    }

    /// The flows of some decorators, annotations or base classes.
    pub(super) fn marks<'n>(&self, marks: impl IntoIterator<Item = &'n Name>) -> Vec<&'m Flow> {
        let flows = marks
            .into_iter()
            .map(|mark| self.flows.mark(self.language, mark));
        flows.flatten().collect()
    }

    /// Whether a function gets its declared types from every caller. A framework converts only
    /// what it takes from a request.
    pub(super) fn converts_arguments(&self, function: &Function) -> bool {
        let converts = |flow: &&Flow| flow.converts && flow.source.is_none();
        self.semantics.enforces_types || self.marks(&function.traits.marks).iter().any(converts)
    }

    /// The values with which a function is called by code that is not seen. `data` is what that
    /// code passes, if it is untrusted.
    pub(super) fn parameters(
        &mut self,
        function: &Function,
        labels: &[String],
        data: Option<Shape>,
    ) -> Vec<Option<Id>> {
        let traits = &function.traits;
        let instance = traits.owner.as_ref().and_then(|it| self.instances.get(it));
        let instance = instance.copied().filter(|_| traits.has_receiver);
        let params = function.vars.iter().take(function.signature.params.len());
        self.spend(params.len() * (40 + traits.param_marks.len()));
        let value = |(position, var): (usize, &crate::ir::Var)| {
            let given = labels.get(position).filter(|label| !label.is_empty());
            let class = type_label(&var.ty).filter(|class| !class.is_empty());
            let label = given.map(String::as_str).or(class).unwrap_or(&var.name);
            // A runtime or a framework may know a function by its name.
            let place = format_smolstr!("{}(arg{position})", function.name);
            let own = self.flows.value(self.language, &place);
            let label = own.and_then(|it| it.gives.as_deref()).unwrap_or(label);
            let given = given.or(own.and_then(|it| it.gives.as_ref()));
            let model = own.or_else(|| self.flows.value(self.language, label));
            let shape = match model.and_then(|flow| self.source(flow)) {
                _ if position == 0 && instance.is_some() => return instance,
                Some(source) => Some(source),
                None if given.is_some()
                    || class.is_some_and(|it| self.flows.is_supplied(self.language, it)) =>
                {
                    None
                }
                None => self.parameter(function, position, &data),
            };
            let value = (self.values).labelled(shape.unwrap_or(Shape::Unknown), label, var.span);
            if self.helpers.contains(&function.name) {
                self.met.handed_down.insert(value);
            }
            Some(value)
        };
        params.enumerate().map(value).collect()
    }

    /// `None` if it is trusted.
    fn parameter(
        &self,
        function: &Function,
        position: usize,
        data: &Option<Shape>,
    ) -> Option<Shape> {
        let (traits, ty) = (&function.traits, &function.vars[position].ty);
        if position == 0 && traits.has_receiver {
            return data.clone().filter(|_| self.is_fragment);
        }
        let own = traits.param_marks.iter().filter(|(at, _)| *at == position);
        let (own, whole) = (self.marks(own.map(|it| &it.1)), self.marks(&traits.marks));
        let class = type_label(ty).filter(|class| !class.is_empty());
        let lineage = class.map(|class| self.project.lineage(function.span.file, class));
        let is_harmless = ty.int().is_some() || lineage.iter().flatten().any(|it| it.is_enum);
        let is_converted =
            self.semantics.enforces_types || own.iter().chain(&whole).any(|it| it.converts);
        let is_clean = |flow: &&Flow| flow.is_trusted() || flow.cleans == Safe::ALL;
        if is_harmless && is_converted || own.iter().any(is_clean) {
            return None;
        }
        // A handler's parameter that has a class and no mark may be the framework's own.
        let routed = whole.iter().filter(|_| class.is_none());
        let source = own.iter().chain(routed).find_map(|flow| self.source(flow));
        source.or(data.clone())
    }
}
