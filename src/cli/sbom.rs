use super::{Session, options::Packages, output};
use crate::{sbom, store::Store};
use anyhow::{Context, Result};
use jiff::Timestamp;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    packages: Packages,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let plan = session.plan(&args.packages.request())?;
    let created = match session.machine.variable("SOURCE_DATE_EPOCH") {
        Some(text) => {
            let time = text
                .to_str()
                .and_then(|text| Timestamp::from_second(text.trim().parse().ok()?).ok());
            time.context("SOURCE_DATE_EPOCH is not a number of seconds")?
        }
        None => Timestamp::now(),
    };
    output::json(&sbom::document(
        &plan,
        &session.setup()?.toolchain,
        Store {
            root: session.root()?,
        },
        created,
    )?)
}
