//! The model of a function whose body is not at hand. It may change what its arguments point at,
//! unless that is `const`, and does nothing else that its name and signature do not suggest.

use smol_str::StrExt;

use super::naming;
use crate::ir::{BinaryOp, Call, ExprKind, Param, Type};
use crate::rules::{Allocation, Contents, Lexicon, Meaning, Model, Relation, Term, words};

fn param(call: &Call, position: usize) -> Option<&Param> {
    call.signature.as_ref()?.params.get(position)
}

/// The positions of the arguments whose declared types, or else their own, pass a test.
fn positions(call: &Call, test: impl Fn(&Type) -> bool) -> Vec<usize> {
    (0..call.args.len())
        .filter(|at| test(param(call, *at).map_or(&call.args[*at].ty, |it| &it.ty)))
        .collect()
}

fn is_raw_memory(ty: &Type) -> bool {
    ty.target() == Some(&Type::Void)
}

fn is_address(call: &Call, position: usize) -> bool {
    matches!(
        call.args[position].without_casts().kind,
        ExprKind::AddressOf(_)
    )
}

pub fn guess(lexicon: &Lexicon, call: &Call) -> Model {
    if let Some(allocation) = allocation(lexicon, call) {
        return Model {
            allocates: Some(allocation),
            may_return_null: call.signature.is_some(),
            ..Model::default()
        };
    }
    if let Some(returns) = extreme(lexicon, call) {
        return Model {
            returns: Some(returns),
            ..Model::default()
        };
    }
    if let Some(block) = released(lexicon, call) {
        return Model {
            releases: vec![Term::Arg(block)],
            ..Model::default()
        };
    }
    let changes = (0..call.args.len())
        .filter(|at| may_change(call, *at))
        .map(Term::Arg)
        .collect();
    let mut model = Model {
        changes,
        ..Model::default()
    };
    if call
        .signature
        .as_ref()
        .is_none_or(|it| it.returns.int().is_some())
    {
        let numbers = positions(call, |ty| ty.int().is_some());
        let width = call
            .args
            .len()
            .checked_sub(1)
            .filter(|last| *last > 0 && numbers == [*last]);
        as_reader(lexicon, &mut model, &call.callee.name, width);
    }
    model
}

/// An undeclared `MIN` or `MAX` of two values, with or without a prefix, is the usual macro.
fn extreme(lexicon: &Lexicon, call: &Call) -> Option<Term> {
    let name = call.callee.name.to_lowercase_smolstr();
    let [a, b] = [0, 1].map(|position| Term::Arg(position).into());
    match (&call.signature, call.args.len()) {
        (None, 2) if lexicon[Meaning::LeastOfTwo].has(&name) => Some(Term::Min(a, b)),
        (None, 2) if lexicon[Meaning::MostOfTwo].has(&name) => Some(Term::Max(a, b)),
        _ => None,
    }
}

fn allocation(lexicon: &Lexicon, call: &Call) -> Option<Allocation> {
    let name = &call.callee.name;
    let numbers = positions(call, |ty| ty.int().is_some());
    let says = |meaning| lexicon.says(name, meaning);
    let takes_a_size =
        numbers.len() == call.args.len() && param(call, 0).is_some_and(|it| it.ty == Type::SIZE);
    let allocates = match &call.signature {
        Some(signature) if !is_raw_memory(&signature.returns) => false,
        Some(_) => {
            says(Meaning::Allocates)
                || says(Meaning::Reallocates)
                || call.callee.indirect && takes_a_size
        }
        None => says(Meaning::Allocates),
    };
    let counts_elements = || {
        lexicon[Meaning::AllocatesElements].has(&name.to_lowercase())
            || lexicon[Meaning::Array].has(name)
    };
    let bytes = match numbers[..] {
        _ if !allocates => return None,
        [size] => Some(Term::Arg(size)),
        [count, size] if counts_elements() => Some(Term::binary(
            BinaryOp::Mul,
            Term::Arg(count),
            Term::Arg(size),
        )),
        _ => None,
    };
    let old =
        block(lexicon, call, is_raw_memory).or_else(|| block(lexicon, call, Type::is_pointer));
    let old = old.filter(|at| says(Meaning::Reallocates) && may_change(call, *at));
    let contents = if says(Meaning::Zeroes) {
        Contents::Zero
    } else {
        Contents::Unknown
    };
    Some(Allocation {
        bytes,
        contents,
        replaces: old.map(Term::Arg),
        on_stack: false,
    })
}

/// The argument that is a block to release. An allocator's own state usually comes before it, or
/// else is passed by its address or called a context.
fn block(lexicon: &Lexicon, call: &Call, test: impl Fn(&Type) -> bool) -> Option<usize> {
    let is_state =
        |at: usize| param(call, at).is_some_and(|it| lexicon.says(&it.name, Meaning::Context));
    let is_text = |at: usize| matches!(call.args[at].without_casts().kind, ExprKind::Str(_));
    let mut all = positions(call, test);
    if all.len() > 1 {
        all.retain(|at| !is_address(call, *at) && !is_state(*at) && !is_text(*at));
    }
    all.pop()
}

fn released(lexicon: &Lexicon, call: &Call) -> Option<usize> {
    let name = &call.callee.name;
    let is_hook = call.callee.indirect
        && call.args.len() == 1
        && lexicon[Meaning::Memory].has(name)
        && naming::tears_down(lexicon, name);
    match (
        &positions(call, Type::is_pointer)[..],
        block(lexicon, call, is_raw_memory),
    ) {
        (_, Some(last)) => (lexicon.says(name, Meaning::Frees) || is_hook).then_some(last),
        ([only], None) => {
            let ends_in_free = lexicon.ends_in(name, Meaning::FreesArgument);
            // A hook such as `format_free` ends its own part of the object that it is given.
            let is_partial = call.callee.indirect && words(name).count() > 1;
            (ends_in_free && !is_partial && !name.contains("::") && !is_address(call, *only))
                .then_some(*only)
        }
        _ => None,
    }
}

fn may_change(call: &Call, position: usize) -> bool {
    let arg = &call.args[position];
    let Some(param) = param(call, position) else {
        return arg.ty.is_pointer() || arg.ty == Type::Unknown;
    };
    // A callback is handed its context to know where it is, as a logger is.
    let is_record = arg
        .without_casts()
        .ty
        .target()
        .is_some_and(Type::is_aggregate);
    let is_context = call.callee.indirect
        && is_raw_memory(&param.ty)
        && is_record
        && !is_address(call, position);
    let may_point = param.ty.is_pointer() || arg.ty.is_pointer() || arg.ty == Type::Unknown;
    may_point && !param.read_only && !is_context
}

/// Makes the result input if the function is named like one that reads a number from a stream.
/// `width` is the position of its only number, which is then taken for a count of bits.
pub fn as_reader(lexicon: &Lexicon, model: &mut Model, name: &str, width: Option<usize>) {
    let Some(reader) = naming::reader(lexicon, name) else {
        return;
    };
    model.input = true;
    let limit = match (reader.bits, width) {
        (Some(bits), _) => Term::Number(1 << bits),
        (None, Some(width)) => Term::binary(BinaryOp::Shl, Term::Number(1), Term::Arg(width)),
        (None, None) => Term::Number(1 << 32),
    };
    let least = if reader.signed {
        Term::binary(BinaryOp::Sub, Term::Number(0), limit.clone())
    } else {
        Term::Number(0)
    };
    let bounds = [(BinaryOp::Ge, least), (BinaryOp::Lt, limit)];
    model.ensures.extend(bounds.map(|(op, right)| Relation {
        left: Term::Result,
        op,
        right,
    }));
}
