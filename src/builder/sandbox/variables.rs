//! The environment variables of a build. None comes from the caller.

use super::{prefixes, setup::SandboxSetup};
use crate::{files::EPOCH, host::LIBRARY_FOLDERS, plan::Package, toolchain::Toolchain};
use std::{collections::BTreeMap, path::PathBuf};

pub type Variables = BTreeMap<String, String>;

/// The linker cannot know the final run path, so it is made to leave this much room for one.
const RUN_PATH_ROOM: usize = 200;

fn joined(paths: impl IntoIterator<Item = PathBuf>) -> String {
    paths
        .into_iter()
        .map(|path| path.display().to_string())
        .collect::<Vec<_>>()
        .join(":")
}

/// For a sandbox of `package` that holds the packages `present`.
pub fn common(setup: &SandboxSetup, package: &Package, present: &[&Package]) -> Variables {
    let layout = &setup.layout;
    let mut variables = search_paths(setup, present);
    let mut set = |name: &str, value: String| variables.insert(name.to_owned(), value);
    for (name, value) in [
        ("TZ", "UTC"),
        ("LC_ALL", "C"),
        ("PYTHONDONTWRITEBYTECODE", "1"),
    ] {
        set(name, value.into());
    }
    set("SOURCE_DATE_EPOCH", EPOCH.to_string());
    set("PREFIX", layout.prefix.display().to_string());
    set("TOOLCHAIN", layout.toolchain.display().to_string());
    if let Some(targets) = &package.gpu_targets {
        set("GPU_TARGETS", targets.joined(";"));
    }
    match setup.toolchain {
        Toolchain::Pinned(pinned) => {
            for (name, value) in &pinned.sandbox.variables {
                set(name, layout.render(value, package));
            }
        }
        Toolchain::Host(tools) => {
            if !tools.library_path.is_empty() {
                set("LD_LIBRARY_PATH", joined(tools.library_path.clone()));
            }
            set("CC", "cc".into());
            set("CXX", "c++".into());
        }
    }
    for other in present {
        for (name, value) in &other.exports.vars {
            variables.insert(name.clone(), layout.render(value, other));
        }
        for (name, value) in &other.exports.paths {
            let rest = variables
                .get(name)
                .map(|rest| format!(":{rest}"))
                .unwrap_or_default();
            variables.insert(name.clone(), layout.render(value, other) + &rest);
        }
    }
    variables
}

/// What the build's own steps get on top of `common`.
pub fn for_steps(
    setup: &SandboxSetup,
    package: &Package,
    present: &[&Package],
    jobs: usize,
) -> Variables {
    let layout = &setup.layout;
    let mut variables = common(setup, package, present);
    variables.insert("DESTDIR".into(), layout.destination.display().to_string());
    variables.insert("JOBS".into(), jobs.to_string());
    let compiler = package
        .steps
        .compiler
        .iter()
        .map(|compiler| ("CXX".to_owned(), compiler));
    let own = package
        .steps
        .env
        .iter()
        .map(|(name, value)| (name.clone(), value));
    variables.extend(
        compiler
            .chain(own)
            .map(|(name, value)| (name, layout.render(value, package))),
    );
    variables
}

fn search_paths(setup: &SandboxSetup, present: &[&Package]) -> Variables {
    let layout = &setup.layout;
    let prefixes = prefixes::of(layout, present.iter().copied());
    let under = |folders: &[&str]| {
        let all = prefixes
            .iter()
            .flat_map(|prefix| folders.iter().map(move |folder| prefix.join(folder)));
        // An external is asked only for the folders that it has.
        all.filter(|path| path.starts_with(&layout.prefix) || path.is_dir())
            .collect::<Vec<_>>()
    };
    let tools = match setup.toolchain {
        Toolchain::Pinned(_) => vec![layout.toolchain.join("bin")],
        Toolchain::Host(tools) => tools.search_path(),
    };
    let libraries = prefixes::library_folders(layout, &prefixes);
    let room = layout.top.join("_".repeat(RUN_PATH_ROOM));
    let run_path = joined(libraries.iter().cloned().chain([room]));
    let mut link_flags = format!("-Wl,-rpath,{run_path}");
    let indirect = prefixes::indirect_library_folders(present);
    if !indirect.is_empty() {
        link_flags += &format!(" -Wl,-rpath-link,{}", joined(indirect));
    }
    let pkg_config = LIBRARY_FOLDERS
        .into_iter()
        .chain(["share"])
        .map(|f| format!("{f}/pkgconfig"));
    let pkg_config: Vec<String> = pkg_config.collect();
    let pkg_config = joined(under(
        &pkg_config.iter().map(String::as_str).collect::<Vec<_>>(),
    ));
    let mut variables = vec![
        ("PATH", joined(under(&["bin"]).into_iter().chain(tools))),
        ("C_INCLUDE_PATH", joined(under(&["include"]))),
        ("CPLUS_INCLUDE_PATH", joined(under(&["include"]))),
        ("LIBRARY_PATH", joined(libraries)),
        ("LDFLAGS", link_flags),
        // GNU ld uses this when a hand-written link ignores LDFLAGS.
        ("LD_RUN_PATH", run_path),
        ("CMAKE_PREFIX_PATH", joined(prefixes.iter().cloned())),
        ("PKG_CONFIG_PATH", pkg_config.clone()),
        (
            "PYTHONPATH",
            joined([layout.prefix.join(crate::build_system::PYTHON_FOLDER)]),
        ),
    ];
    if matches!(setup.toolchain, Toolchain::Pinned(_)) {
        // The tools' own libraries are not for outputs to link.
        variables.push(("PKG_CONFIG_LIBDIR", pkg_config));
    }
    variables
        .into_iter()
        .map(|(name, value)| (name.to_owned(), value))
        .collect()
}
