pub mod finding;
mod lang;
mod source;
