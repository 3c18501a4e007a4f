//! One line of `doctor`'s report.

use crate::diagnostic::{self, Diagnostic, Hint};
use anyhow::Result;
use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Ok,
    Warning,
    /// No build can succeed.
    Problem,
}

#[derive(Serialize)]
pub struct Finding {
    pub subject: String,
    pub level: Level,
    pub detail: String,
    pub remedies: Vec<Hint>,
}

impl Finding {
    /// A check describes what is well, or fails with what is not. A failure has this `level`.
    pub(super) fn new(subject: &str, level: Level, check: Result<String>) -> Self {
        let subject = subject.to_owned();
        match check {
            Ok(detail) => Self {
                subject,
                level: Level::Ok,
                detail,
                remedies: Vec::new(),
            },
            Err(error) => Self {
                subject,
                level,
                detail: diagnostic::brief(&error),
                remedies: Diagnostic::of(&error).hints,
            },
        }
    }
}
