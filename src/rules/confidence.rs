//! How likely a finding is to be true, by what speaks for it.

/// A fault in an inlined callee counts from here on.
pub const FIRM: f64 = 0.5;
/// Under a query without a harm, a memory finding that is no target counts from here on.
pub const DECISIVE: f64 = 0.7;

// A bound that is not proved.
/// With less than this left of its confidence, it is latent.
pub const FAINT: f64 = 0.48;
pub const ALWAYS_FAILS: f64 = 0.95;
pub const NEAR_MISS: f64 = 0.75;
pub const UNSURE_NEAR_MISS: f64 = 0.6;
pub const INPUT_DECIDES: f64 = 0.65;
pub const FAILS_ON_A_BRANCH: f64 = 0.6;
pub const UNBOUNDED: f64 = 0.55;
pub const UNCHECKED_LENGTH: f64 = 0.55;
/// A fault outside the region counts from here on.
pub const AFAR: f64 = 0.62;
pub const UNTERMINATED: f64 = 0.6;
pub const UNCHECKED_SIGN: f64 = 0.5;

// What comes off for a size that is inferred, for text that may end earlier, and for a guessed sink.
pub const PAIRED_SIZE: f64 = 0.05;
pub const BELIEVED_SIZE: f64 = 0.1;
pub const TERMINATED_SIZE: f64 = 0.15;
pub const COUNTED_TEXT: f64 = 0.1;
pub const GUESSED_SINK: f64 = 0.15;

// A null, a release, an overlap, a size or a value that is wrong on every path, or on some.
pub const PLAIN_FAULT: f64 = 0.9;
pub const UNDEFINED: f64 = 0.85;
pub const ON_SOME_PATHS: f64 = 0.55;
pub const SOMETIMES_INVALID_FREE: f64 = 0.65;
pub const NULL_FROM_INPUT: f64 = 0.5;
pub const NULL_EXPECTED: f64 = 0.45;

// An object whose life has ended, by what is done with it.
pub const USED_DEAD: f64 = 0.85;
pub const RETURNED_DEAD: f64 = 0.75;
pub const PASSED_DEAD: f64 = 0.6;
pub const LEFT_DEAD: f64 = 0.55;
pub const LEFT_ON_STACK: f64 = 0.5;
/// The most, where elements may have moved or an earlier round of a loop has released it.
pub const PERHAPS_DEAD: f64 = 0.6;

// Arithmetic.
pub const ZERO_DIVISOR: f64 = 0.8;
pub const UNCHECKED_OPERAND: f64 = 0.6;
/// The most, for an integer that wraps.
pub const WRAP: f64 = 0.7;

// Latent faults.
pub const OUT_OF_MEMORY: f64 = 0.35;
pub const PERHAPS_RULED_OUT: f64 = 0.3;
pub const LIKELY_RULED_OUT: f64 = 0.25;
pub const CALLERS_INDEX: f64 = 0.2;
pub const CALLERS_DIVISOR: f64 = 0.15;

// Untrusted data, by its source.
pub const REMOTE_DATA: f64 = 0.9;
pub const NEARBY_DATA: f64 = 0.6;
pub const UNSEEN_DATA: f64 = 0.45;

// A misuse that its constants show, and one that rests on what names say.
pub const PLAIN_MISUSE: f64 = 0.8;
pub const NAMED_MISUSE: f64 = 0.6;

// A broken obligation, on the operands of the vulnerable version or on others.
pub const SAME_BREACH: f64 = 0.8;
pub const OTHER_BREACH: f64 = 0.6;

// A query rule that gives none, and another tool's result by its level.
pub const QUERY_RULE: f64 = 0.5;
pub const TOOL_ERROR: f64 = 0.8;
pub const TOOL_WARNING: f64 = 0.6;
pub const TOOL_NOTE: f64 = 0.4;
