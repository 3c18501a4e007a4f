//! Whether programs that start from the caller's shell get the environment's libraries.

use crate::{
    diagnostic::{Diagnostic, Hint, rocbuild},
    environment::{Environment, libraries::Libraries},
    host::loader::{Loader, Search},
    ops::{activated, state::State},
};
use anyhow::{Result, bail};

pub fn check(state: &State, environment: &Environment) -> Result<String> {
    let search = Search::new(&state.machine, Loader::of_host());
    let hidden = Libraries::of(&environment.prefix, &search).hidden(&search, None);
    let prefix = environment.prefix.display();
    let is_hidden = !hidden.is_empty();
    let activation = environment.activation()?;
    let mut warnings = hidden;
    warnings.extend(activated::framework_warnings(
        state,
        environment,
        &activation,
        None,
    ));
    if warnings.is_empty() {
        return Ok(format!("nothing hides those of {prefix}"));
    }
    let messages = Vec::from_iter(warnings.iter().map(|it| it.message.as_str()));
    let mut finding = Diagnostic::new(messages.join("; "));
    finding.hints = warnings.into_iter().flat_map(|it| it.hints).collect();
    finding.hints.dedup();
    if is_hidden && activated::hidden_libraries(state, environment, &activation, None).is_empty() {
        finding = finding.hint(Hint::run(
            "or put the environment first, with its module or the variables that {} prints",
            rocbuild("env").flag("prefix", prefix),
        ));
    }
    bail!(finding)
}
