//! From plans to the jobs that build what they lack.

use super::{
    failures,
    resources::{self, NodeSize, Resources},
};
use crate::{
    builder::{schedule::forecast::Forecast, usage},
    cache::Caches,
    digest::{Digest, key::InputKey},
    plan::{Node, Plan},
    root::{Area, Root},
    store::Store,
};
use anyhow::Result;
use std::{collections::HashMap, ffi::OsString, fmt, os::unix::ffi::OsStrExt, path::PathBuf};

pub struct Work<'a> {
    pub plan: &'a Plan,
    /// Makes the same plan on another machine, and builds a node of it, given `--key` and `--jobs`.
    pub command: Vec<OsString>,
    /// One line of JSON, which the command reads from its standard input.
    pub input: String,
}

pub struct BatchJob<'a> {
    pub node: &'a Node,
    /// The same whenever this root needs this key.
    pub name: String,
    /// The positions of the jobs that must succeed first.
    pub after: Vec<usize>,
    pub resources: Resources,
    pub script: Vec<u8>,
    pub log: PathBuf,
    /// The file in which the job says which build failed.
    pub failures: PathBuf,
}

impl fmt::Display for BatchJob<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.node.package.label())
    }
}

/// In build order. What several plans share gets one job.
pub fn needed<'a>(
    root: &Root,
    work: &[Work<'a>],
    cpus: Option<usize>,
    sizes: &[NodeSize],
) -> Result<Vec<BatchJob<'a>>> {
    let mut jobs = Vec::new();
    let mut positions = HashMap::new();
    let root_path = root.path().canonicalize()?;
    for Work {
        plan,
        command,
        input,
    } in work
    {
        let wanted = plan.requested.iter().copied();
        let forecast = Forecast::new(plan, Store::new(root), &Caches::default(), wanted)?;
        for id in forecast.builds() {
            let node = &plan.nodes[id];
            if positions.contains_key(&node.key) {
                continue;
            }
            let identity =
                Digest::of([root_path.as_os_str().as_bytes(), node.key.digest().bytes()].concat());
            let name = format!("rocbuild-{}-{}", node.package.name, identity.short());
            let present = plan.present_in_build(id).into_iter();
            let after = present.filter_map(|other| positions.get(&plan.nodes[other].key).copied());
            let usage = usage::expected(root, &node.package);
            let resources = Resources::fit(cpus, sizes, |cpus| resources::memory(usage, cpus));
            jobs.push(BatchJob {
                node,
                after: after.collect(),
                script: script(command, input, node.key, resources.cpus)?,
                resources,
                log: root.area(Area::Slurm).join(format!("{name}.log")),
                failures: failures::path(root, node.key),
                name,
            });
            positions.insert(node.key, jobs.len() - 1);
        }
    }
    Ok(jobs)
}

/// sbatch reads no `#SBATCH` after the first command, so no word can pass for one.
fn script(command: &[OsString], input: &str, key: InputKey, cpus: usize) -> Result<Vec<u8>> {
    let own = [format!("--key={key}"), format!("--jobs={cpus}")];
    let words = command
        .iter()
        .map(|word| word.as_bytes())
        .chain(own.iter().map(String::as_bytes));
    Ok([
        &b"#!/bin/sh\nexec "[..],
        &shlex::bytes::try_join(words)?,
        // The quotes keep the shell from expanding anything, and no JSON is a bare `END`.
        format!(" <<'END'\n{input}\nEND\n").as_bytes(),
    ]
    .concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_command_gets_its_input_unchanged() {
        let input = r#"{"path":"$HOME `id` \\ 'END'\nEND"}"#;
        let command = ["sh", "-c", r#"cat; echo "$2""#, "sh"].map(OsString::from);
        let key = "0".repeat(64).parse().unwrap();
        let script = String::from_utf8(script(&command, input, key, 3).unwrap()).unwrap();
        let output = duct::cmd!("sh", "-c", script).read().unwrap();
        assert_eq!(output, format!("{input}\n--jobs=3"));
    }
}
