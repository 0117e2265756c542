//! What the parameters of a function hold when code that is not seen calls it.

use super::Machine;
use super::run::type_label;
use super::value::{Id, Shape};
use crate::ir::{Function, Name, Span};
use crate::source::Language;

impl Machine<'_> {
    /// The values with which a function is called by code that is not seen. `data` is what its
    /// parameters without a class get.
    pub(super) fn parameters(
        &mut self,
        function: &Function,
        labels: &[String],
        data: Option<Shape>,
    ) -> Vec<Option<Id>> {
        let marked = |marks: &mut dyn Iterator<Item = &Name>| {
            marks
                .filter_map(|mark| self.flows.mark(self.language, mark))
                .find_map(|flow| self.source(flow))
        };
        let routed = marked(&mut function.traits.marks.iter());
        let mut shapes = Vec::new();
        for (position, var) in function
            .vars
            .iter()
            .take(function.signature.params.len())
            .enumerate()
        {
            let own = marked(
                &mut function
                    .traits
                    .param_marks
                    .iter()
                    .filter(|(at, _)| *at == position)
                    .map(|(_, mark)| mark),
            );
            let is_receiver = position == 0 && function.traits.has_receiver;
            let class = type_label(&var.ty).filter(|class| !class.is_empty());
            let is_enum = class.is_some_and(|class| {
                self.project
                    .lineage(function.span.file, class)
                    .iter()
                    .any(|it| it.is_enum)
            });
            let shape = match () {
                _ if is_enum => None,
                _ if is_receiver => data.clone().filter(|_| self.is_fragment),
                // A record of plain fields is data, as a request's body is.
                _ if class.is_some_and(|class| {
                    self.language == Language::Go && self.is_plain_record(function, class)
                }) =>
                {
                    own.or(data.clone())
                }
                _ if class.is_some() => own,
                _ => own.or(routed.clone()).or(data.clone()),
            };
            let given = labels
                .get(position)
                .map(String::as_str)
                .filter(|label| !label.is_empty());
            shapes.push((
                shape.filter(|_| given.is_none()),
                Name::from(given.or(class).unwrap_or(&var.name)),
                var.span,
            ));
        }
        let value = |(shape, label, span): (Option<Shape>, Name, Span)| {
            let modelled = self
                .flows
                .value(self.language, &label)
                .and_then(|flow| self.source(flow));
            Some(
                self.values
                    .labelled(modelled.or(shape).unwrap_or(Shape::Unknown), label, span),
            )
        };
        shapes.into_iter().map(value).collect()
    }

    fn is_plain_record(&self, from: &Function, class: &str) -> bool {
        let lineage = self.project.lineage(from.span.file, class);
        !lineage.is_empty()
            && lineage
                .iter()
                .flat_map(|class| &class.fields)
                .all(|(_, ty)| type_label(ty).is_none())
    }
}
