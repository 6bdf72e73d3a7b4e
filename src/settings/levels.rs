//! Which rules run, and how severe their findings are.

use std::str::FromStr;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;
use strum::IntoEnumIterator;

use crate::diagnostic::{Category, Rule, Severity};
use crate::engine::{all_rules, find_rule};
use crate::wording::{clip, nearest};

#[derive(Clone, Debug, Default)]
pub struct RuleLevels {
    pub disabled: FxHashSet<&'static str>,
    pub severities: FxHashMap<&'static str, Severity>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Allow,
    Note,
    Warn,
    Deny,
}

/// What a user names to choose rules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Selector {
    Category(Category),
    Rule(&'static str),
}

impl Selector {
    pub fn named(word: &str) -> Option<Self> {
        let category = word.parse().ok().map(Self::Category);
        category.or_else(|| find_rule(word).map(|rule| Self::Rule(rule.name)))
    }

    pub fn covers(self, rule: &Rule) -> bool {
        match self {
            Self::Category(category) => rule.category == category,
            Self::Rule(name) => name == rule.name,
        }
    }

    fn rules(self) -> impl Iterator<Item = &'static Rule> {
        all_rules().into_iter().filter(move |rule| self.covers(rule))
    }

    pub fn nearest(word: &str) -> Option<&'static str> {
        let rules = all_rules().into_iter().map(|rule| rule.name);
        nearest(word, rules.chain(Category::iter().map(Into::into)))
    }
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        let word = word.trim();
        Self::named(word).ok_or_else(|| {
            let advice = match Self::nearest(word) {
                Some(near) => format!("did you mean `{near}`?"),
                None => "`ptxlint rules` lists them".to_owned(),
            };
            format!("no rule or category is named `{}`; {advice}", clip(word))
        })
    }
}

impl RuleLevels {
    pub fn is_enabled(&self, rule: &Rule) -> bool {
        !self.disabled.contains(rule.name)
    }

    /// The level that the user set for all of a rule's findings.
    pub fn severity(&self, rule: &Rule) -> Option<Severity> {
        self.severities.get(rule.name).copied()
    }

    /// A rule's own level wins over its category's, and between equals the stricter one does.
    pub fn set_all(&mut self, levels: impl IntoIterator<Item = (Selector, Level)>) {
        let mut levels: Vec<_> = levels.into_iter().collect();
        levels.sort_by_key(|&(selector, level)| (matches!(selector, Selector::Rule(_)), level));
        for (selector, level) in levels {
            selector.rules().for_each(|rule| self.set(rule, level));
        }
    }

    fn set(&mut self, rule: &'static Rule, level: Level) {
        let severity = match level {
            Level::Allow => {
                self.disabled.insert(rule.name);
                return;
            }
            Level::Note => Severity::Note,
            Level::Warn => Severity::Warning,
            Level::Deny => Severity::Error,
        };
        self.disabled.remove(rule.name);
        self.severities.insert(rule.name, severity);
    }

    /// Turns on the rules that `only` names singly, whatever was said of them before.
    pub fn enable_named(&mut self, only: &[Selector]) {
        for selector in only {
            if let Selector::Rule(name) = selector {
                self.disabled.remove(name);
            }
        }
    }

    /// Turns off all that `only` does not cover, unless it is empty.
    pub fn disable_others(&mut self, only: &[Selector]) {
        if !only.is_empty() {
            let is_other = |rule: &&Rule| !only.iter().any(|selector| selector.covers(rule));
            self.disabled.extend(all_rules().into_iter().filter(is_other).map(|rule| rule.name));
        }
    }
}
