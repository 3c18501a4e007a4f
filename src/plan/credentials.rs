//! Refuses credentials in what a build is given.
//!
//! A source's URL can be recorded without its credentials, since a digest names the content. A flag
//! cannot: a lock must repeat it, and the build may write it into the output.

use super::package::Package;
use crate::text::secrets::{holds_credentials, may_hold_credentials, without_passwords};
use anyhow::{Result, bail};

pub fn ensure_none(package: &Package) -> Result<()> {
    let (steps, mut settings) = (&package.steps, Vec::new());
    for (name, value) in &package.options {
        settings.push(format!("the option {}.{name}={value}", package.name));
    }
    settings.extend(steps.flags.iter().map(|flag| format!("the flag {flag}")));
    for (name, value) in steps.env.iter().chain(&package.exports.vars) {
        settings.push(format!("the variable {name}={value}"));
    }
    settings.retain(|setting| may_hold_credentials(setting));
    for script in steps.scripts().chain(&package.checks.commands) {
        let script = script.to_string();
        let lines = script.lines().filter(|line| holds_credentials(line));
        settings.extend(lines.map(|line| format!("the command `{}`", line.trim())));
    }
    let homepage = package
        .recipe
        .as_ref()
        .and_then(|it| it.package.homepage.as_ref());
    let homepage = homepage.filter(|url| holds_credentials(url));
    settings.extend(homepage.map(|url| format!("its homepage {url}")));
    let Some(setting) = settings.first() else {
        return Ok(());
    };
    bail!(
        diagnostic!(
            "{package} has what looks like a credential in {}",
            without_passwords(setting)
        )
        .hint(
            "remove it: locks, caches and images record what a build is given. \
             Make what the build would download a source, whose login can be in ~/.netrc"
        )
    )
}
