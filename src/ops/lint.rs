//! Looks for mistakes in recipes and profiles.

use super::context::Context;
use crate::{
    author::{lint, lint_releases},
    diagnostic::{Diagnostic, Kind},
    event::{self, Event},
    export,
};
use anyhow::Result;
use serde::Serialize;

#[derive(Serialize)]
pub struct Report {
    /// Each with its hints.
    pub faults: Vec<String>,
}

impl Report {
    pub fn failure(&self) -> Option<Diagnostic> {
        if self.faults.is_empty() {
            return None;
        }
        Some(diagnostic!("found {} to fix", self.faults.len()).kind(Kind::CheckFailed))
    }
}

/// With no names, it looks at all recipes and profiles.
pub fn run(context: &Context, names: &[String]) -> Result<Report> {
    let mut host = context.host_facts();
    host.origin = context.origin();
    host.detection = context.detect_gpus().unwrap_or_default();
    let store = context.store().ok();
    let planner = context.planner(&host)?;
    let mut errors = lint_releases::faults(planner.catalog)?;
    if names.is_empty() {
        for name in planner.catalog.names() {
            errors.extend(lint::recipe(planner, name));
            errors.extend(export::lint::recipe(planner, store, name));
        }
        for name in context.profiles.names() {
            errors.extend(lint::profile(&context.profiles, planner.catalog, name));
        }
    }
    for name in names {
        errors.extend(lint::recipe(planner, name));
        errors.extend(export::lint::recipe(planner, store, name));
    }

    let mut faults = Vec::new();
    for error in &errors {
        let fault = Diagnostic::of(error);
        let text = fault.to_text();
        // A broken recipe breaks its children and dependents in the same words.
        if !faults.contains(&text) {
            faults.push(text);
            event::send(Event::Error(fault));
        }
    }
    Ok(Report { faults })
}
