//! `install --matrix`: a session and an environment for each set of GPU targets.

use super::{Exit, Session, options::Globals};
use crate::{
    environment::Environment,
    event,
    gpu::{GpuChoice, Targets},
};
use anyhow::{Error, Result, anyhow};

pub struct Variant {
    pub session: Session,
    pub environment: Environment,
}

pub fn parse_set(text: &str) -> Result<Targets, String> {
    match text.parse()? {
        GpuChoice::Named(targets) => Ok(targets),
        GpuChoice::Auto => Err("a matrix detects no GPUs\nhint: name them, such as mi300x".into()),
    }
}

/// `session` with these targets, unless there are none.
pub fn for_targets(session: &Session, targets: &Targets) -> Session {
    let gpu = (!targets.is_empty()).then(|| GpuChoice::Named(targets.clone()));
    Session::new(Globals {
        gpu,
        ..session.options.clone()
    })
}

/// Each distinct set goes beside `base`, with its targets added to the name.
pub fn variants(session: &Session, base: &Environment, sets: &[Targets]) -> Result<Vec<Variant>> {
    // clap cannot see this conflict when --gpu comes before the verb.
    if session.options.gpu.is_some() {
        event::error(&anyhow!(
            "--gpu and --matrix both name targets\nhint: give each set its own --matrix"
        ));
        return Err(Error::msg(Exit(2)));
    }
    let distinct = sets
        .iter()
        .enumerate()
        .filter(|(at, set)| !sets[..*at].contains(set));
    let variant = |(_, set): (usize, &Targets)| {
        let mut prefix = base.prefix.clone().into_os_string();
        // A colon would split the prefix in PATH.
        prefix.push(format!("-{}", set.joined("-").replace(':', "_")));
        let environment = Environment::at(session.root()?, Some(prefix.as_ref()))?;
        Ok(Variant {
            session: for_targets(session, set),
            environment,
        })
    };
    distinct.map(variant).collect()
}
