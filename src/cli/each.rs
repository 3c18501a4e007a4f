//! Runs a verb for each of a project's environments, and shows the reports together.

use super::output::Output;
use crate::{
    diagnostic::{Diagnostic, event},
    ops::State,
};
use anyhow::Result;
use serde::Serialize;

/// A report, and how it is shown without `--json`.
pub struct Shown<R> {
    pub report: R,
    pub text: String,
    pub failure: Option<Diagnostic>,
}

impl<R> Shown<R> {
    pub fn new(report: R, text: impl Into<String>) -> Self {
        Self {
            report,
            text: text.into(),
            failure: None,
        }
    }
}

#[derive(Serialize)]
pub struct Reports<R> {
    pub environments: Vec<R>,
}

#[derive(Serialize)]
struct Named<'a, R> {
    environment: Option<&'a str>,
    #[serde(flatten)]
    report: R,
}

/// If `is_narrowed`, the arguments name packages or a prefix, so the verb runs only once.
pub fn states(state: &State, is_narrowed: bool) -> Result<Vec<State>> {
    match is_narrowed {
        true => Ok(vec![state.clone()]),
        false => state.each_environment(),
    }
}

/// Runs the verb for one environment after another, and prints each text as it comes.
pub fn environment<R: Serialize>(
    state: &State,
    output: &Output,
    is_narrowed: bool,
    run: impl Fn(&State) -> Result<Shown<R>>,
) -> Result<()> {
    let states = states(state, is_narrowed)?;
    let (mut reports, mut failure) = (Vec::new(), None);
    for state in &states {
        if let Some(name) = state.environment_name().filter(|_| states.len() > 1) {
            event::status(format!("environment {name}"));
        }
        let shown = run(state)?;
        if !output.is_json {
            super::output::bytes(shown.text)?;
        }
        failure = failure.or(shown.failure);
        reports.push(shown.report);
    }
    show(output, &states, reports, failure)
}

/// Shows the only report, or else a list of them with their environments' names.
pub fn show<R: Serialize>(
    output: &Output,
    states: &[State],
    reports: Vec<R>,
    failure: Option<Diagnostic>,
) -> Result<()> {
    if let [report] = reports.as_slice() {
        return output.verdict(report, "", failure);
    }
    let named = states.iter().zip(reports).map(|(state, report)| Named {
        environment: state.environment_name(),
        report,
    });
    output.verdict(
        &Reports {
            environments: named.collect(),
        },
        "",
        failure,
    )
}
