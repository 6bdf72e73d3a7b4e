//! State spaces.

use strum::{Display, EnumIter, EnumString};

/// Shown with its dot.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumIter, EnumString,
)]
#[strum(serialize_all = "lowercase", prefix = ".")]
pub enum Space {
    Reg,
    Sreg,
    Const,
    Global,
    Local,
    Param,
    Shared,
    Tex,
    Surf,
}

impl Space {
    /// Reads `.shared` and `.shared::cta` alike.
    pub fn parse(dot_word: &str) -> Option<Self> {
        dot_word.strip_prefix('.')?.split("::").next()?.parse().ok()
    }
}
