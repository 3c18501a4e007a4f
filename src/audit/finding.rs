//! One thing that an audit found wrong.

use crate::diagnostic::Hint;
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Problem,
    Warning,
}

/// A fixed word for scripts to match. Findings are sorted by it, so the order is alphabetical.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Topic {
    Choice,
    Gpu,
    Loader,
    Mixed,
    Preload,
    SideFile,
    Stack,
    Symbol,
    SymbolVersion,
    Unresolved,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    pub level: Level,
    pub kind: Topic,
    pub detail: String,
    pub remedies: Vec<Hint>,
}

impl Finding {
    pub(super) fn problem(kind: Topic, detail: String) -> Self {
        Self {
            level: Level::Problem,
            kind,
            detail,
            remedies: Vec::new(),
        }
    }

    pub(super) fn warning(kind: Topic, detail: String) -> Self {
        Self {
            level: Level::Warning,
            ..Self::problem(kind, detail)
        }
    }

    pub(super) fn hint(mut self, remedy: impl Into<Hint>) -> Self {
        self.remedies.push(remedy.into());
        self
    }
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Passes,
    /// There are warnings, but no problem.
    Doubtful,
    Fails,
}

impl Verdict {
    pub(super) fn of(findings: &[Finding]) -> Self {
        match findings.iter().map(|finding| finding.level).min() {
            None => Self::Passes,
            Some(Level::Warning) => Self::Doubtful,
            Some(Level::Problem) => Self::Fails,
        }
    }
}
