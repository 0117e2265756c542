//! The names and help of the values that flags take, where other modules define their types.

use clap::ValueEnum;
use clap::builder::PossibleValue;

use crate::builder::mutate::Mutation;
use crate::generate::Retrieval;
use crate::rules::Threat;
use crate::stats::Undecided;

macro_rules! choices {
    ($type:ty { $($variant:ident = $name:literal: $help:literal,)* }) => {
        impl ValueEnum for $type {
            fn value_variants<'a>() -> &'a [Self] {
                &[$(Self::$variant),*]
            }

            fn to_possible_value(&self) -> Option<PossibleValue> {
                Some(match self {
                    $(Self::$variant => PossibleValue::new($name).help($help),)*
                })
            }
        }
    };
}

choices!(Threat {
    Remote = "remote": "Requests, the address of a page, and the entries of an archive",
    Stored = "stored": "What a database or a session holds",
    Parameters = "parameters": "The parameters of functions that other code can call",
    Local = "local": "The command line, the environment and standard input",
    Input = "input": "The same, but only where it is run: in code, commands, queries and deserialisers",
    Unseen = "unseen": "What functions without a body give. Nor do their names vouch for what they are given",
});

choices!(Retrieval {
    None = "none": "Only the masked file",
    Bm25 = "bm25": "The functions that are most like the masked one",
    Context = "context": "The definitions and callers that `context` finds for it",
});

choices!(Undecided {
    NotFlagged = "not-flagged": "As if the oracle had said `safe`",
    Flagged = "flagged": "As if the oracle had said `vulnerable`",
    Excluded = "excluded": "Not at all",
});

choices!(Mutation {
    RenameLocal = "rename-local": "Rename a local variable",
    RenameFunction = "rename-function": "Rename a private function",
    Invert = "invert": "Negate a condition, and swap its branches",
    Nest = "nest": "Turn what follows a guard clause into its `else`",
    Guard = "guard": "Turn nesting into a guard clause",
    Swap = "swap": "Swap the operands of a comparison",
    Temporary = "temporary": "Put a test or a text into a variable first",
    Loop = "loop": "Write a loop in another form",
    Helper = "helper": "Move a test or a text into a function of its own",
    Api = "api": "Call an equivalent library function",
});
