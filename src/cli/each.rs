//! Runs a verb for each of a project's environments, and shows the reports together.

use super::output::Output;
use crate::{diagnostic::Diagnostic, event, ops::Context, plan::Request};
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
struct Reports<R> {
    environments: Vec<Named<R>>,
}

#[derive(Serialize)]
struct Named<R> {
    environment: String,
    #[serde(flatten)]
    report: R,
}

/// If `is_narrowed`, the arguments name packages or a prefix, so the verb runs only once.
pub fn environment<R: Serialize>(
    context: &Context,
    output: Output,
    is_narrowed: bool,
    run: impl Fn(&Context) -> Result<Shown<R>>,
) -> Result<()> {
    let contexts = if is_narrowed {
        Vec::new()
    } else {
        context.for_each_environment()?
    };
    if contexts.is_empty() {
        let shown = run(context)?;
        return output.verdict(&shown.report, &shown.text, shown.failure);
    }
    let mut all = Shown::new(
        Reports {
            environments: Vec::new(),
        },
        "",
    );
    for context in &contexts {
        let environment = context.environment_name().unwrap_or_default().to_owned();
        event::status(format!("environment {environment}"));
        let Shown {
            report,
            text,
            failure,
        } = run(context)?;
        if !output.is_json {
            super::output::bytes(text)?;
        }
        all.failure = all.failure.or(failure);
        all.report.environments.push(Named {
            environment,
            report,
        });
    }
    output.verdict(&all.report, "", all.failure)
}

/// Finds a mistake in any environment's plan, for a verb that must then change none of them.
pub fn check_plans(context: &Context, request: impl Fn(&Context) -> Result<Request>) -> Result<()> {
    for context in context.for_each_environment()? {
        context.plan_quietly(&request(&context)?)?;
    }
    Ok(())
}
