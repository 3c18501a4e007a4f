use super::{Session, output};
use crate::doctor::{self, Level, Patient};
use anyhow::{Result, ensure};
use serde_json::json;

pub fn run(session: &Session) -> Result<()> {
    let setup = session.setup()?;
    let findings = doctor::examine(&Patient {
        machine: &session.machine,
        root: session.root()?,
        catalog: session.catalog()?,
        profile: &setup.profile,
        toolchain: &setup.toolchain,
        origin: session.origin(),
    });
    let rows = findings.iter().flat_map(|finding| {
        let remedies = finding
            .remedies
            .iter()
            .map(|remedy| [String::new(), String::new(), format!("hint: {remedy}")]);
        [[
            finding.level.name().into(),
            finding.subject.into(),
            finding.detail.clone(),
        ]]
        .into_iter()
        .chain(remedies)
    });
    output::either(
        session,
        &json!({ "findings": findings }),
        output::table(rows),
    )?;
    ensure!(
        findings
            .iter()
            .all(|finding| finding.level != Level::Problem),
        "this machine cannot build as it is"
    );
    Ok(())
}
