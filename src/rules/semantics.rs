//! Where languages differ in ways that the IR does not show.

use smol_str::SmolStr;

/// A `[semantics.LANGUAGE]` table. docs/flows.md says what each key means.
#[derive(Clone, Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Semantics {
    pub enforces_types: bool,
    pub has_pointers: bool,
    pub lends_variables: bool,
    pub keeps_functions_apart: bool,
    pub variable_sign: Option<char>,
    pub capitals_export: bool,
    pub lambdas_have_methods: bool,
    pub delimits_patterns: bool,
    pub replaces_first: bool,
    pub absent_is_zero: bool,
    pub formats_escape: bool,
    pub format_keeps_lists: bool,
    pub index_method: Option<SmolStr>,
    pub store_method: Option<SmolStr>,
    pub member_method: Option<SmolStr>,
    pub call_methods: Vec<SmolStr>,
}
