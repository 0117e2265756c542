pub mod finding;
mod lang;
mod oracle;
mod rules;
mod source;
mod suite;
