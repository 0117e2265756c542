//! A chat endpoint in OpenAI's form, and the prompts for it.

mod endpoint;
mod prompts;

pub(crate) use endpoint::{Ending, Endpoint, KEY_VARIABLE, Message, Reply, Unusable};
pub(crate) use prompts::{Prompts, fenced};

/// Few tokenisers get less code than this into a token.
pub(crate) const BYTES_A_TOKEN: usize = 3;
