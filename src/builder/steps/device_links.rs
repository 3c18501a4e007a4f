//! Puts `device_links.sh` between clang and its device linker.

use crate::builder::{sandbox::Sandbox, usage, workspace::Workspace};
use crate::files;
use anyhow::Result;
use fs_err as fs;
use std::{cmp::Reverse, path::Path};

const SCRIPT: &str = include_str!("device_links.sh");

/// For each package; room for every target of a few revisions.
const CACHED_LINKS: usize = 32;

pub fn intercept(workspace: &Workspace, sandbox: &mut Sandbox, jobs: usize) -> Result<()> {
    let (unit, top) = (workspace.unit, &workspace.unit.setup.layout.top);
    let (tools, cache) = (workspace.folder.join("link-tools"), &workspace.link_cache);
    for name in ["lld", "clang-offload-bundler"] {
        files::write_atomically(&tools.join(name), SCRIPT)?;
        files::set_mode(&tools.join(name), 0o755)?;
    }
    fs::create_dir_all(cache)?;
    prune(cache)?;
    let queues = workspace.folder.join("link-queues");
    files::remove(&queues)?;
    fs::create_dir(&queues)?;
    for (real, name, variable) in [
        (&tools, "link-tools", "COMPILER_PATH"),
        (cache, "link-cache", "ROCBUILD_LINK_CACHE"),
        (&queues, "link-queues", "ROCBUILD_LINK_QUEUES"),
    ] {
        let seen_at = sandbox.share(real, &top.join(name));
        sandbox.set(&[(variable.into(), seen_at)].into());
    }
    let link_bytes = usage::expected(unit.store.root, unit.package()).link_bytes;
    let at_once = usage::fitting(jobs, link_bytes, unit.setup.memory.as_ref());
    sandbox.set(&[("ROCBUILD_LINKS".into(), at_once.to_string())].into());
    Ok(())
}

/// Starts the cache `to` with what `from` has, unless it exists.
pub fn seed(from: &Path, to: &Path) -> Result<()> {
    if !to.exists() {
        fs::create_dir_all(to)?;
        for entry in files::children(from)? {
            // Another process may have pruned it.
            if let Ok(content) = fs::read(&entry) {
                files::write_atomically(&to.join(files::name_of(&entry)), content)?;
            }
        }
    }
    Ok(())
}

fn prune(cache: &Path) -> Result<()> {
    let mut entries = files::children(cache)?;
    entries.sort_by_cached_key(|path| Reverse(path.metadata().and_then(|it| it.modified()).ok()));
    entries
        .iter()
        .skip(CACHED_LINKS)
        .try_for_each(|path| files::remove(path))
}
