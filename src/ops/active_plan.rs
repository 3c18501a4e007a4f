//! A plan that is being worked on.

use super::inputs::Inputs;
use crate::{
    diagnostic::event,
    plan::{Plan, Request, Resolution},
    root::Work,
};
use anyhow::Result;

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
        Ok(Self {
            inputs,
            request,
            plan: resolution.plan,
            _root_lock: inputs.state.root()?.begin_work()?,
        })
    }
}
