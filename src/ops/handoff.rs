//! What another rocbuild process needs in order to make the same plan.

use super::inputs::Inputs;
use crate::{
    config::Config,
    plan::{Plan, Request},
};
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::{ffi::OsString, io::Read};

/// It travels as one line of JSON on the other process's standard input.
#[derive(Serialize, Deserialize)]
pub struct Handoff {
    pub config: Config,
    pub request: Request,
}

impl Handoff {
    /// Leaves the other process nothing to detect, and nothing to download. Mirrors and caches have
    /// been used by then, and their URLs may hold passwords.
    pub fn new(inputs: &Inputs, request: &Request, plan: &Plan) -> Self {
        let mut config = inputs.config.for_targets(&plan.gpu_targets);
        let settings = &mut config.settings;
        settings.sources = Some(inputs.origin());
        settings.offline = true;
        settings.mirrors.clear();
        settings.caches.clear();
        Self {
            config,
            request: request.clone(),
        }
    }

    pub fn read(input: impl Read) -> Result<Self> {
        serde_json::from_reader(input).context("cannot read the configuration on standard input")
    }

    pub fn to_line(&self) -> Result<String> {
        Ok(serde_json::to_string(self)?)
    }

    /// The command that runs this same rocbuild with a hidden verb.
    pub fn command(verb: &str) -> Result<Vec<OsString>> {
        let program = std::env::current_exe().context("cannot find rocbuild's own path")?;
        Ok(vec![program.into(), verb.into()])
    }
}
