use super::{Session, options::Packages, output};
use crate::{
    builder::Builder,
    cache::Caches,
    child, event,
    reproduce::{self, Verdict},
};
use anyhow::{Result, ensure};
use serde_json::json;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    packages: Packages,
    /// Rebuild all their dependencies too
    #[arg(long)]
    deps: bool,
    /// This process is the one that rebuilds
    #[arg(long, hide = true)]
    second_build: bool,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let verdicts = session.work_on(&args.packages.request(), |plan| {
        let subjects =
            (0..plan.nodes.len()).filter(|index| args.deps || plan.requested.contains(index));
        let subjects = subjects.filter(|index| plan.nodes[*index].package.external.is_none());
        let builder = Builder {
            from_scratch: true,
            ..session.builder()?
        };
        if args.second_build {
            let builder = Builder {
                caches: Caches::default(),
                another_date: true,
                ..builder
            };
            return builder.realize(plan, subjects).map(|_| Vec::new());
        }
        let mut again = vec![std::env::current_exe()?.into_os_string()];
        // Options are added at the end, and no package's name needs a `--` before it.
        again.extend(
            std::env::args_os()
                .skip(1)
                .filter(|arg| arg != "--")
                .chain(["--second-build".into()]),
        );
        reproduce::run(&builder, plan, &subjects.collect(), again)
    })?;
    output::either(
        session,
        &json!({ "packages": verdicts }),
        verdicts.iter().map(text).collect::<String>(),
    )?;
    for trees in verdicts.iter().filter_map(|verdict| verdict.trees.as_ref()) {
        let [first, second] = trees.each_ref().map(|tree| tree.display());
        event::note(format!("the two builds are {first} and {second}"));
        if let Some(diffoscope) = session.machine.program("diffoscope") {
            let args = [
                "--exclude-directory-metadata=recursive".into(),
                "--text=-".into(),
            ];
            let command = child::command(diffoscope, args.iter().chain(trees));
            command.stdout_to_stderr().unchecked().run()?;
        }
    }
    let failed: Vec<_> = verdicts
        .iter()
        .filter(|verdict| verdict.trees.is_some())
        .map(|verdict| &*verdict.name)
        .collect();
    ensure!(
        failed.is_empty(),
        "not reproducible: {}\nhint: look for dates, random numbers, process ids and unsorted lists of files",
        failed.join(", ")
    );
    Ok(())
}

fn text(verdict: &Verdict) -> String {
    let Verdict {
        name,
        version,
        first,
        second,
        ..
    } = verdict;
    if first == second {
        return format!("same     {name} {version}  {first}\n");
    }
    let files = verdict.differences.iter().map(|explained| {
        let details: String = explained
            .details
            .iter()
            .map(|detail| format!("    {detail}\n"))
            .collect();
        format!("  {}\n{details}", explained.difference)
    });
    format!(
        "differs  {name} {version}  {first}, then {second}\n{}",
        files.collect::<String>()
    )
}
