//! The registry of every rule.

use super::run::{ANALYSIS_LIMIT, DEBUG_BUILD, INTERNAL_ERROR};
use super::suppress::INVALID_SUPPRESSION;
use crate::diagnostic::Rule;
use crate::{lints, sema, syntax};

/// By category, then by name.
pub fn all_rules() -> Vec<&'static Rule> {
    let mut rules = vec![&ANALYSIS_LIMIT, &DEBUG_BUILD, &INTERNAL_ERROR, &INVALID_SUPPRESSION];
    rules.extend(syntax::rules::RULES);
    rules.extend(sema::rules());
    rules.extend(lints::all().map(|lint| lint.rule));
    rules.sort_by_key(|rule| (rule.category, rule.name));
    rules.dedup();
    rules
}

pub fn find_rule(name: &str) -> Option<&'static Rule> {
    all_rules().into_iter().find(|rule| rule.name == name)
}
