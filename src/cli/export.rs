use super::{Session, options::OnePackage, output};
use crate::{
    digest::Digest,
    export::{self, ExportInputs},
    gpu::GpuChoice,
    plan::{Context, Plan, Request},
    recipe::{self, Origin, packaging::Ecosystem},
    toolchain::Toolchain,
};
use anyhow::Result;
use serde_json::json;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// What to write
    format: Ecosystem,
    #[command(flatten)]
    package: OnePackage,
    /// The folder to write into
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Give the digest of a git commit's archive, which EasyBuild needs; repeatable
    #[arg(long, value_name = "COMMIT=SHA256", value_parser = checksum)]
    checksum: Vec<(String, Digest)>,
}

fn checksum(text: &str) -> Result<(String, Digest), String> {
    let parts = text
        .split_once('=')
        .filter(|(commit, _)| recipe::is_commit(commit));
    let (commit, digest) = parts.ok_or("expected COMMIT=SHA256, with a full commit id")?;
    Ok((commit.to_lowercase(), digest.parse()?))
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    // The files are for other machines, so this one's GPUs, toolchain and apt have no say.
    let (setup, options) = (session.setup()?, &session.options);
    let mut profile = setup.profile.clone();
    profile.gpu = match (options.gpu.clone(), profile.gpu) {
        (None, GpuChoice::Auto) if !profile.fallback_gpu.is_empty() => {
            GpuChoice::Named(profile.fallback_gpu.clone())
        }
        (given, of_profile) => given.unwrap_or(of_profile),
    };
    let origin = || options.sources.unwrap_or(Origin::Upstream);
    let plan = |request: &Request| {
        session.with_context(|here| {
            let (profile, toolchain) = (&profile, &Toolchain::Host);
            Plan::new(
                &Context {
                    profile,
                    toolchain,
                    preferred_origin: &origin,
                    ..*here
                },
                request,
            )
        })
    };
    let inputs = ExportInputs {
        ecosystem: args.format,
        plan: &plan,
        gcccore: profile.easybuild_gcccore.as_ref(),
        checksums: args.checksum.into_iter().collect(),
        root: session.root().ok(),
    };
    let paths = export::generate(&inputs, args.package.request())?.save(&args.out)?;
    let paths: Vec<_> = paths
        .iter()
        .map(|path| path.display().to_string())
        .collect();
    output::either(session, &json!({ "files": paths }), paths.join("\n") + "\n")
}
