//! Finds misuses, and follows the natures of values that they rest on.

use std::cell::{LazyCell, OnceCell, RefCell};
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::call::Site;
use super::likeness::{LEVELS, members};
use super::value::{Id, NOWHERE, Shape};
use super::{LOOKUP, Setting, Tracker, life};
use crate::analysis::Fault;
use crate::ir::{Expr, ExprKind, Function, Name, Span, StmtKind};
use crate::rules::{Likeness, Misuse, Natures, Operand, Quality, Use, Words, confidence};

/// A longer text is no name.
const MAX_NAME: usize = 80;

/// What the search for misuses keeps. There is none if no such rule is wanted.
pub struct Watch {
    /// The rules that are wanted, each with whether it is asked about by name.
    rules: FxHashMap<Name, bool>,
    /// What each name says, and each constant text.
    names: RefCell<FxHashMap<Name, Natures>>,
    texts: RefCell<FxHashMap<Rc<str>, Natures>>,
    /// The names and short texts of the file's code.
    vocabulary: OnceCell<FxHashSet<Name>>,
    /// Each rule with the place that its finding starts from, and whether that touches the focus.
    reported: FxHashSet<(Name, Span, bool)>,
}

impl Watch {
    pub fn new(setting: &Setting) -> Option<Self> {
        let (all, cwes) = (setting.rules, setting.cwes);
        let rules = all.for_language(setting.language).filter_map(|rule| {
            let is_asked = cwes.iter().any(|it| all.related(*it, rule.cwe));
            (rule.has_misuses && (is_asked || cwes.is_empty()))
                .then(|| (Name::from(&rule.id), is_asked))
        });
        Some(Self {
            rules: rules.collect(),
            names: RefCell::default(),
            texts: RefCell::default(),
            vocabulary: OnceCell::new(),
            reported: FxHashSet::default(),
        })
        .filter(|it| !it.rules.is_empty())
    }
}

impl Tracker<'_> {
    fn by_name(&self, name: &str) -> Natures {
        let Some(watch) = self.watch.as_ref().filter(|_| name.len() <= MAX_NAME) else {
            return 0;
        };
        let (misuses, mut known) = (self.rules.misuses(), watch.names.borrow_mut());
        *known
            .entry(name.into())
            .or_insert_with(|| misuses.of_name(name))
    }

    /// Its own, those of what it holds, and for a constant text what that says.
    pub(super) fn natures_of(&self, value: Id) -> Natures {
        let own = &self.values[value];
        let mut natures = own.natures | self.met.natures;
        if let Some(watch) = &self.watch {
            if let Some(text) = &own.skeleton {
                let mut known = watch.texts.borrow_mut();
                natures |= *known
                    .entry(text.clone())
                    .or_insert_with(|| self.rules.misuses().of_text(text));
            }
            let name = self
                .values
                .as_text(value)
                .filter(|it| !it.trim_end().contains(' '));
            natures |= name.map_or(0, |it| self.by_name(it));
            let held = self
                .stored(value)
                .into_iter()
                .fold(0, |all, it| all | self.values[it].natures);
            natures |= held & self.values.shared_natures;
        }
        natures
    }

    fn origin_of(&self, value: Id) -> Option<Span> {
        let mut all = [value].into_iter().chain(self.stored(value));
        all.find_map(|it| Some(self.values[it].origin).filter(|it| *it != NOWHERE))
    }

    /// A constant is shared by all its uses, so it takes on nothing.
    fn give(&mut self, value: Id, natures: Natures, origin: Option<Span>) {
        let new = natures & !self.values[value].natures & !self.met.natures;
        if new != 0 && !self.values.is_constant(value) {
            self.values[value].natures |= new;
            self.values[value].origin = origin.unwrap_or(self.values[value].origin);
        }
    }

    /// A new value is made from another by arithmetic, or is picked by it.
    pub(super) fn computed_from(&mut self, from: Id, value: Id) {
        if self.values[from].natures != 0 {
            let shared = self.natures_of(from) & self.values.shared_natures;
            self.give(value, shared, self.origin_of(from));
        }
    }

    /// An element that a value with natures picks, such as a letter by a random number.
    pub(super) fn picked(&mut self, element: Id, owner: Id, key: Id, span: Span) -> Id {
        if self.watch.is_none() || self.values.is_constant(key) {
            return element;
        }
        let picked = match self.values.is_constant(element) && self.values[key].natures != 0 {
            true => self.values.loosened(element, span),
            false => element,
        };
        self.computed_from(key, picked);
        self.event("<element>", Some(owner), &[key], span, Some(picked));
        picked
    }

    /// A member is read.
    pub(super) fn read_as(
        &mut self,
        name: &str,
        owner: Option<Id>,
        value: Id,
        labels: &[Name],
        span: Span,
    ) {
        if self.watch.is_some() {
            self.give(value, self.by_name(name), None);
            owner.inspect(|it| self.computed_from(*it, value));
            let labels = Vec::from_iter(labels.iter().map(|it| Name::from(format!("{it}.<read>"))));
            self.examine(
                &labels,
                Use::Call,
                &Site::plain(name.into(), owner, Vec::new(), span),
                Some(value),
            );
        }
    }

    /// A value is stored, passed or returned under a name.
    pub(super) fn name_value(&mut self, name: &str, value: Id, span: Span) {
        let natures = self.by_name(name);
        if natures != 0 {
            let named = self.values.text(name);
            self.event("<named>", Some(named), &[value], span, None);
            self.give(value, natures, None);
        }
    }

    /// The same for the place of an assignment. An element with no constant key has its collection's name.
    pub(super) fn name_by_place(&mut self, place: &Expr, value: Id, span: Span) {
        let name = match &place.kind {
            _ if self.watch.is_none() => return,
            ExprKind::Var(id) => self.frame().function.var(*id).name.clone(),
            ExprKind::Global(name) => name.rsplit('.').next().unwrap_or_default().into(),
            ExprKind::Field(_, field) => field.field().name.clone(),
            ExprKind::Index(_, key) if let ExprKind::Str(key) = &key.kind => Name::from(&**key),
            ExprKind::Index(inner, _)
            | ExprKind::Deref(inner)
            | ExprKind::Offset(inner, _)
            | ExprKind::Cast(inner)
            | ExprKind::AddressOf(inner)
                if self.values[value].natures != 0 =>
            {
                return self.name_by_place(inner, value, span);
            }
            ExprKind::Outer(..) => self.project.quote(place.span).into(),
            _ => return,
        };
        self.name_value(&name, value, span);
    }

    /// A function is entered.
    pub(super) fn examine_marks(&mut self, function: &Function) {
        let place = function.vars.first().map_or(function.span, |it| it.span);
        for mark in &function.traits.marks {
            let site = Site::plain(mark.clone(), None, Vec::new(), place);
            self.examine(site.all_labels(), Use::Mark, &site, None);
        }
    }

    /// Something that is no call, under a label of its own.
    pub(super) fn event(
        &mut self,
        label: &str,
        this: Option<Id>,
        args: &[Id],
        span: Span,
        result: Option<Id>,
    ) {
        if self.watch.is_some() {
            let site = Site::plain(label.into(), this, args.to_vec(), span);
            self.examine(site.all_labels(), Use::Call, &site, result);
        }
    }

    /// A call without a body. Only a result that is no older than `first` is its own.
    pub(super) fn examine_call(&mut self, site: &Site, result: Id, first: Id) {
        if self.watch.is_none() {
            return;
        }
        for (name, value) in &site.keywords {
            self.name_value(name, *value, site.span);
        }
        // `setPassword(x)` and `put("password", x)` name a value too.
        let (name, args, misuses) = (site.name(), &site.args[..], self.rules.misuses());
        match (crate::rules::words(name).next().as_deref(), args) {
            (Some("set" | "with"), [value]) => self.name_value(name, *value, site.span),
            (Some("set" | "put"), [key, value, ..]) if let Some(key) = self.values.as_key(*key) => {
                self.name_value(&key, *value, site.span)
            }
            (Some("get"), []) if result >= first => self.give(result, self.by_name(name), None),
            _ => {}
        }
        self.examine(site.all_labels(), Use::Call, site, Some(result));
        let operands = site.receiver.into_iter().chain(site.all_args());
        let through = LazyCell::new(|| misuses.through(name));
        for operand in operands.filter(|_| result >= first) {
            let natures = self.natures_of(operand);
            if natures != 0 {
                self.give(result, natures & *through, self.origin_of(operand));
            }
        }
    }

    pub(super) fn examine(&mut self, labels: &[Name], used: Use, site: &Site, result: Option<Id>) {
        if self.watch.is_none() {
            return;
        }
        self.spend(LOOKUP / 5);
        let (misuses, mut made) = (self.rules.misuses(), 0);
        for misuse in misuses.of(self.language, labels, used) {
            let Some(values) = self.fitting(misuse, site) else {
                continue;
            };
            made |= misuse.given;
            self.met.natures |= misuse.given & misuses.everywhere();
            let takers = match &misuse.into {
                Some(operand) => self.operands(std::slice::from_ref(operand), site),
                None => Vec::from_iter(result),
            };
            takers
                .into_iter()
                .for_each(|it| self.give(it, misuse.given, Some(site.span)));
            self.report_misuse(misuse, &values, site);
        }
        for misuse in misuses.of_maker(self.language, made) {
            self.fitting(misuse, site)
                .inspect(|it| self.report_misuse(misuse, it, site));
        }
    }

    /// The operands by which a table applies, if it does.
    fn fitting(&mut self, misuse: &Misuse, site: &Site) -> Option<Vec<Id>> {
        let is_asked = match &misuse.rule {
            Some(rule) => *self
                .watch
                .as_ref()?
                .rules
                .get(rule)
                .filter(|_| !self.is_loading)?,
            None => false,
        };
        (is_asked || !misuse.asked).then_some(())?;
        let mut fit = |(operand, likeness): (&Operand, &Likeness)| {
            let mut qualities = likeness.qualities.iter();
            let is_any = is_asked && qualities.any(|it| matches!(it, Quality::Asked));
            let mut values = self
                .operands(std::slice::from_ref(operand), site)
                .into_iter();
            values.find(|it| is_any || self.is_like(*it, likeness, LEVELS))
        };
        let values = misuse
            .is
            .iter()
            .map(&mut fit)
            .collect::<Option<Vec<Id>>>()?;
        let is_spared = misuse.unless.iter().any(|it| fit(it).is_some());
        let setup = site
            .receiver
            .into_iter()
            .chain(site.all_args())
            .fold(self.everywhere(), |all, it| all | self.setup_of(it));
        let is_excused = is_spared
            || setup & misuse.closing != 0
            || misuse.beside.as_ref().is_some_and(|it| !self.mentions(it))
            || misuse.without.as_ref().is_some_and(|it| self.mentions(it));
        (!is_excused).then_some(values)
    }

    /// Whether the code of the file, or in C of the function, has one of these names or texts.
    fn mentions(&self, wanted: &Words) -> bool {
        let gather = || {
            let functions = self.module.map_or_else(
                || vec![self.frames[0].function.clone()],
                |it| it.all_functions(),
            );
            let mut all = FxHashSet::default();
            for function in functions {
                all.extend(members(&function));
                // A call in C has no target.
                let stmts = function.blocks.iter().flat_map(|it| &it.stmts);
                all.extend(stmts.filter_map(|it| match &it.kind {
                    StmtKind::Call(call) => Some(call.callee.name.clone()),
                    _ => None,
                }));
                life::each_use(&function, &mut |_, used| {
                    if let ExprKind::Str(text) = used
                        && text.len() <= MAX_NAME
                    {
                        all.insert(Name::from(&**text));
                    }
                });
            }
            all
        };
        let mut all = self
            .watch
            .iter()
            .flat_map(|it| it.vocabulary.get_or_init(gather));
        all.any(|it| self.values.budget.spend(1) && wanted.has(it))
    }

    /// No message quotes a value, since it may be a secret.
    fn report_misuse(&mut self, misuse: &Misuse, values: &[Id], site: &Site) {
        let Some(rule) = &misuse.rule else { return };
        let named = site
            .receiver
            .and_then(|it| self.values.as_text(it))
            .filter(|_| site.label == "<named>");
        let message = misuse.says.replace("{name}", named.unwrap_or(site.name()));
        if misuse.unsure {
            return self.give_up(site.span, message);
        }
        let origin = values
            .iter()
            .find_map(|it| self.origin_of(*it))
            .filter(|it| *it != site.span);
        let start = origin.map(|it| (it, "the value starts here".to_owned()));
        let steps = Vec::from_iter(start.into_iter().chain([(site.span, message.clone())]));
        let made = values
            .iter()
            .map(|it| self.values[*it].span)
            .filter(|it| *it != NOWHERE);
        let calls = self
            .frames
            .iter()
            .skip(1)
            .map(|it| it.call)
            .filter(|_| !values.is_empty());
        let influences = Vec::from_iter(
            made.chain(calls)
                .map(|it| (it, "this leads to it".to_owned())),
        );
        let crosses = steps
            .iter()
            .chain(&influences)
            .any(|it| self.in_focus(it.0));
        let key = (rule.clone(), origin.unwrap_or(site.span), crosses);
        if self.is_aside && !crosses
            || !self
                .watch
                .as_mut()
                .is_some_and(|it| it.reported.insert(key))
        {
            return;
        }
        let by_name = |it: &Quality| matches!(it, Quality::Nature(..));
        let confidence = match misuse.is.values().flat_map(|it| &it.qualities).any(by_name) {
            true => confidence::NAMED_MISUSE,
            false => confidence::PLAIN_MISUSE,
        };
        self.values
            .budget
            .hold(1000 * (steps.len() + influences.len()));
        let function = self.frame().function.name.clone();
        self.report.faults.push(Fault::new(
            rule.clone(),
            function,
            message,
            confidence,
            steps,
            influences,
        ));
    }

    /// A file of the project that a constant names. Its text decides no branch, since a deployment may change it.
    pub(super) fn resource(&mut self, name: Id, span: Span) -> Option<Id> {
        let name = self
            .values
            .as_text(name)
            .filter(|it| self.watch.is_some() && it.ends_with(".properties"))?;
        let text = self.project.resource(name)?;
        self.spend(100 * LOOKUP + text.len());
        Some(self.configured(&text, span))
    }

    fn configured(&mut self, text: &str, span: Span) -> Id {
        let value = self.values.add(Shape::Unknown, span);
        self.values.budget.hold(text.len());
        self.values[value].skeleton = Some(text.into());
        value
    }

    /// Puts the `key=value` lines of a resource into a collection.
    pub(super) fn load_settings(&mut self, collection: Id, resource: Id, span: Span) -> Option<Id> {
        let own = Some(&self.values[resource]).filter(|it| matches!(it.shape, Shape::Unknown))?;
        for (key, value) in own
            .skeleton
            .clone()?
            .lines()
            .filter_map(|it| it.split_once(['=', ':']))
        {
            let (key, value) = (
                self.values.text(key.trim()),
                self.configured(value.trim(), span),
            );
            self.put(collection, Some(key), value);
        }
        Some(collection)
    }
}
