//! What a job of `install --slurm` runs on its compute node.

use super::{Session, options::Packages};
use crate::{
    builder::slurm,
    digest::Digest,
    plan::{Plan, Request},
};
use anyhow::{Context, Result, ensure};
use std::ffi::{OsStr, OsString};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    packages: Packages,
    /// The input key of the package to build
    #[arg(long)]
    key: Digest,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let root = session.root()?;
    ensure!(
        root.exists(),
        "this node has no root at {}\nhint: put the root on a file system that all nodes share",
        root.path().display()
    );
    session.work_on(&args.packages.request(), |plan| {
        let index = plan.nodes.iter().position(|node| node.key == args.key).with_context(|| {
            format!(
                "the plan is not the one that was submitted: no package has the key {}\n\
                 hint: if a recipe, a profile or rocbuild has changed since, run `install --slurm` again\n\
                 hint: with the host's tools or an external, all nodes must have the same files",
                args.key.short()
            )
        })?;
        slurm::see_other_nodes_work(root);
        // This also builds again a dependency that `gc` has taken since its own job ended.
        session.builder()?.realize(plan, [index]).map(drop)
    })
}

/// The command that makes `plan` again, with nothing left for the node to detect. Mirrors and
/// caches are left out: they have been used by now, and their URLs may hold passwords.
pub fn command(session: &Session, request: &Request, plan: &Plan) -> Result<Vec<OsString>> {
    let program = std::env::current_exe().context("cannot find rocbuild's own path")?;
    let mut words = vec![program.into(), "slurm-job".into(), "--offline".into()];
    let (options, setup) = (&session.options, session.setup()?);
    words.extend(options.locked.then(|| "--locked".into()));
    words.extend(request.packages.iter().map(|spec| match &spec.version {
        Some(version) => format!("{}@{version}", spec.name).into(),
        None => OsString::from(&spec.name),
    }));
    let mut add = |name: &str, value: &dyn AsRef<OsStr>| {
        words.push(
            [format!("--{name}=").as_ref(), value.as_ref()]
                .into_iter()
                .collect(),
        );
    };
    add("root", &session.root()?.path());
    add("toolchain", &setup.toolchain.kind().name());
    if !plan.gpu_targets.is_empty() {
        add("gpu", &plan.gpu_targets.joined(","));
    }
    // The lock has an origin only if it matters, and finding one out may run apt.
    let origin = session
        .lock_of(plan)
        .map_or_else(|_| Some(session.origin()), |lock| lock.origin);
    origin
        .iter()
        .for_each(|origin| add("sources", &origin.name()));
    options
        .isolation
        .iter()
        .for_each(|level| add("isolation", &level.to_string()));
    setup.rocm.iter().for_each(|rocm| add("rocm", &rocm.path));
    options
        .recipes
        .iter()
        .for_each(|folder| add("recipes", folder));
    options
        .profiles
        .iter()
        .for_each(|folder| add("profiles", folder));
    options
        .profile
        .iter()
        .for_each(|profile| add("profile", profile));
    options
        .lock_file
        .iter()
        .for_each(|file| add("lock-file", file));
    for setting in &request.options {
        add(
            "option",
            &format!("{}.{}={}", setting.package, setting.option, setting.value),
        );
    }
    request
        .pins
        .iter()
        .for_each(|pin| add("pin", &format!("{}={}", pin.package, pin.commit)));
    Ok(words)
}
