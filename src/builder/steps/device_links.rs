//! Puts the shim between clang and its device linker, and looks after the cache of links.

use crate::builder::{
    sandbox::Sandbox,
    shim::{self, ResultCache, variable},
    usage,
    workspace::Workspace,
};
use crate::files;
use anyhow::Result;
use fs_err as fs;
use std::path::Path;

/// For each package; room for every target of a few revisions.
const CACHED_LINKS: usize = 32;

pub fn intercept(workspace: &Workspace, sandbox: &mut Sandbox, jobs: usize) -> Result<()> {
    let unit = workspace.unit;
    let top = &unit.setup.layout.top;

    let tools = workspace.folder.join("link-tools");
    shim::install_launchers(&tools)?;
    let tools = sandbox.show(&tools, &top.join("link-tools"));

    let cache = &workspace.link_cache;
    fs::create_dir_all(cache)?;
    ResultCache { folder: cache }.prune(CACHED_LINKS)?;
    let cache = sandbox.share(cache, &top.join("link-cache"));

    let queues = workspace.folder.join("link-queues");
    files::remove(&queues)?;
    fs::create_dir(&queues)?;
    let queues = sandbox.share(&queues, &top.join("link-queues"));

    let link_bytes = usage::expected(unit.store.root, unit.package()).link_bytes;
    let at_once = usage::fitting(jobs, link_bytes, unit.setup.memory.as_ref());
    for (name, value) in [
        ("COMPILER_PATH", tools),
        (variable::CACHE, cache),
        (variable::QUEUES, queues),
        (variable::LINKS, at_once.to_string()),
    ] {
        sandbox.variables.insert(name.into(), value);
    }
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
