//! Looks for mistakes in recipes and profiles.

use super::inputs::Inputs;
use crate::{
    author::{lint, lint_releases},
    config::Config,
    diagnostic::{
        Diagnostic, Kind,
        event::{self, Event},
    },
    export,
    plan::Planner,
};
use anyhow::Result;
use serde::Serialize;
use std::collections::HashSet;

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
pub fn run(inputs: &Inputs, names: &[String]) -> Result<Report> {
    let host = inputs.host_facts(inputs.detect_gpus().unwrap_or_default());
    let store = inputs.state.store().ok();
    // It is today's recipes that are to be checked, whatever a lock holds.
    let config = Config {
        lock: None,
        unlocked: None,
        ..inputs.config.clone()
    };
    let planner = Planner {
        config: &config,
        lock: None,
        ..inputs.planner(&host)?
    };
    let mut errors = lint_releases::faults(planner.catalog)?;
    if names.is_empty() {
        errors.extend(lint::bases(planner.catalog));
        let plannable = lint::plannable(planner);
        for name in planner.catalog.names() {
            errors.extend(lint::recipe(planner, name, &plannable));
            errors.extend(export::lint::recipe(planner, store, name));
        }
        for name in inputs.profiles.names() {
            errors.extend(lint::profile(&inputs.profiles, planner.catalog, name));
        }
    }
    for name in names {
        errors.extend(lint::recipe(planner, name, &HashSet::new()));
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
