//! A chat endpoint in OpenAI's form, and the prompts for it.

mod endpoint;
mod prompts;

pub(crate) use endpoint::{END_OF_THINKING, Ending, Endpoint, Message, Reply, Unusable};
pub(crate) use prompts::{Prompts, fenced};

/// Few tokenisers get less code than this into a token.
pub(crate) const BYTES_A_TOKEN: usize = 3;
