//! A plan that is being worked on.

use super::inputs::Inputs;
use crate::{
    diagnostic::{Diagnostic, Hint, event},
    plan::{Plan, Request, Resolution},
    recipe::Origin,
    root::Work,
    source::Fetcher,
};
use anyhow::{Error, Result, bail};

/// `gc` waits until this is dropped.
pub struct ActivePlan<'a> {
    pub inputs: &'a Inputs<'a>,
    pub request: &'a Request,
    pub plan: Plan,
    _root_lock: Work,
}

impl<'a> ActivePlan<'a> {
    pub fn begin(inputs: &'a Inputs, request: &'a Request) -> Result<Self> {
        Self::of(inputs, request, inputs.resolve(request)?)
    }

    pub fn of(inputs: &'a Inputs, request: &'a Request, resolution: Resolution) -> Result<Self> {
        resolution.notices.into_iter().for_each(event::send);
        let root = inputs.state.root()?;
        let _root_lock = root.begin_work()?;
        // The root keeps its first origin, so that a change to apt's settings rebuilds nothing.
        if inputs.config.stated_origin().is_none() && root.origin()?.is_none() {
            root.remember_origin(inputs.origin())?;
        }
        Ok(Self {
            inputs,
            request,
            plan: resolution.plan,
            _root_lock,
        })
    }

    /// Does work that fetches sources. If Debian has dropped one, and the user did not insist on
    /// Debian, the work is done again with upstream's sources.
    pub fn run<T>(&mut self, work: impl Fn(&Plan) -> Result<T>) -> Result<T> {
        match work(&self.plan) {
            Err(error) if Fetcher::is_withdrawn(&error) => {
                self.plan = self.plan_from_upstream(error)?;
                work(&self.plan)
            }
            outcome => outcome,
        }
    }

    fn plan_from_upstream(&self, withdrawn: Error) -> Result<Plan> {
        let config = &self.inputs.config;
        if config.lock.is_some() {
            // Other sources would be drift, so the usual hint leads nowhere.
            let mut error = Diagnostic::of(&withdrawn);
            error.hints.clear();
            bail!(error
                .hint("to keep the lock, pass a `--mirror` that has the file, or a `--cache` with the build")
                .hint(Hint::run("or renew it: {}", config.command("lock").flag("sources", "upstream"))));
        }
        if config.stated_origin().is_some() || self.plan.origin != Some(Origin::Debian) {
            return Err(withdrawn);
        }
        let cause = withdrawn.root_cause().to_string();
        let cause = cause.lines().next().unwrap_or_default();
        event::note(format!(
            "{cause}, so this root takes upstream's sources from now on"
        ));
        self.inputs
            .state
            .root()?
            .remember_origin(Origin::Upstream)?;
        self.inputs.plan(self.request)
    }
}
