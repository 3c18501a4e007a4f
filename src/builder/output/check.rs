//! What must be true of an output's files before it enters the store.

use crate::{
    builder::{
        output::{fixup::globs, libraries::Libraries},
        sandbox::layout::Layout,
    },
    diagnostic::{event, suggest},
    elf::{dynamic, offload},
    files,
    plan::Package,
    recipe::Version,
    store::Output,
    text::listed,
};
use anyhow::{Context, Result, bail, ensure};
use std::{
    collections::BTreeSet,
    fmt,
    path::{Path, PathBuf},
};

/// From the first GLIBCXX version of each GCC release on, the newest CXXABI version that it has.
const CXXABI_OF_GLIBCXX: [(&str, &str); 8] = [
    ("3.4.19", "1.3.7"),
    ("3.4.21", "1.3.9"),
    ("3.4.22", "1.3.10"),
    ("3.4.23", "1.3.11"),
    ("3.4.26", "1.3.12"),
    ("3.4.29", "1.3.13"),
    ("3.4.31", "1.3.14"),
    ("3.4.33", "1.3.15"),
];

/// An installed file needs a library that nothing installed with it provides.
#[derive(Debug)]
pub struct MissingLibrary {
    file: String,
    pub soname: String,
}

impl fmt::Display for MissingLibrary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { file, soname } = self;
        write!(
            f,
            "{file} needs {soname}, which neither the package nor its run dependencies have"
        )
    }
}

impl std::error::Error for MissingLibrary {}

pub fn files(package: &Package, output: &Output, libraries: &Libraries) -> Result<()> {
    promised_files(package, output)?;
    let foreign = globs(&package.checks.foreign)?;
    let own: Vec<_> = output
        .manifest
        .files()
        .filter(|name| !foreign.iter().any(|g| g.is_match(name)))
        .collect();
    for name in &own {
        let dynamic = dynamic::read(&files::map(&output.tree.join(name))?);
        if let Some(dynamic) = dynamic.with_context(|| format!("{name} is a damaged ELF file"))? {
            loadable(package, name, &dynamic, libraries)?;
        }
    }
    warn_of_build_paths(package, output, &own, libraries.layout)?;
    device_code(package, output, &own)
}

/// Only the prefix is rewritten for an environment.
fn warn_of_build_paths(
    package: &Package,
    output: &Output,
    own: &[&str],
    layout: &Layout,
) -> Result<()> {
    let folders = [
        &layout.toolchain,
        &layout.source,
        &layout.build,
        &layout.destination,
    ];
    let gone: Vec<_> = folders
        .into_iter()
        .filter(|folder| folder.starts_with(&layout.top))
        .collect();
    let mut naming = Vec::new();
    for name in own {
        let content = files::map(&output.tree.join(name))?;
        let is_named = |folder: &&PathBuf| {
            memchr::memmem::find(&content, folder.as_os_str().as_encoded_bytes()).is_some()
        };
        if files::is_text(&content) {
            naming.extend(
                gone.iter()
                    .copied()
                    .find(is_named)
                    .map(|folder| (name, folder)),
            );
        }
    }
    if let Some((name, folder)) = naming.first() {
        let more = (naming.len() > 1)
            .then(|| format!(" (and {} more files name such a folder)", naming.len() - 1));
        event::warn(format!(
            "{package}: {name} names {}, which exists only during the build{}",
            folder.display(),
            more.unwrap_or_default()
        ));
    }
    Ok(())
}

fn promised_files(package: &Package, output: &Output) -> Result<()> {
    if let Some(name) = package
        .checks
        .files
        .iter()
        .find(|name| !output.tree.join(name).exists())
    {
        let installed = output.manifest.entries.keys();
        let elsewhere = installed
            .clone()
            .find(|other| Path::new(other).file_name() == Path::new(name).file_name());
        let hint = match elsewhere {
            Some(other) if other == name => "it is a link that leads nowhere".into(),
            Some(other) => format!("there is {other}").into(),
            None => suggest::did_you_mean(
                name,
                installed,
                "install it under \"$DESTDIR$PREFIX\", or correct `[check] files`",
            ),
        };
        bail!(diagnostic!("{name} was not installed").hint(hint));
    }
    Ok(())
}

fn loadable(
    package: &Package,
    name: &str,
    dynamic: &dynamic::Dynamic,
    libraries: &Libraries,
) -> Result<()> {
    let run_path = dynamic
        .run_path
        .as_ref()
        .map_or("", |run_path| &run_path.text);
    let folders = libraries.expand(Path::new(name), run_path);
    let is_found = |soname: &str| folders.iter().any(|folder| libraries.is_in(folder, soname));
    for soname in dynamic.needed.iter().filter(|soname| !is_found(soname)) {
        let is_ours = libraries
            .usual_folders()
            .iter()
            .any(|folder| libraries.is_in(folder, soname));
        ensure!(
            !is_ours,
            diagnostic!("{name} needs {soname}, but its run path does not lead there")
                .hint("link with $LDFLAGS")
        );
        ensure!(
            !soname.contains('/') && libraries.comes_from_host(soname),
            MissingLibrary {
                file: name.to_owned(),
                soname: soname.clone(),
            }
        );
    }
    let Some(ceiling) = package
        .checks
        .max_glibcxx
        .as_ref()
        .filter(|_| !is_found("libstdc++.so.6"))
    else {
        return Ok(());
    };
    for (_, version) in dynamic
        .versions
        .iter()
        .filter(|(library, _)| library == "libstdc++.so.6")
    {
        if exceeds(version, ceiling) {
            let fault = diagnostic!(
                "{name} needs {version} from the host's libstdc++, and the ceiling is GLIBCXX_{ceiling}"
            );
            bail!(fault.hint("link with -static-libstdc++, or raise `max_glibcxx` in a profile"));
        }
    }
    Ok(())
}

fn exceeds(symbol_version: &str, ceiling: &Version) -> bool {
    let number = |text: &str| {
        text.parse::<Version>()
            .ok()
            .filter(|_| text.starts_with(['1', '3']))
    };
    let cxxabi = CXXABI_OF_GLIBCXX
        .iter()
        .rfind(|(glibcxx, _)| number(glibcxx).as_ref() <= Some(ceiling));
    match symbol_version.split_once('_') {
        Some(("GLIBCXX", version)) => number(version).as_ref() > Some(ceiling),
        Some(("CXXABI", version)) => {
            number(version) > number(cxxabi.map_or("1.3", |(_, most)| most))
        }
        _ => false,
    }
}

fn device_code(package: &Package, output: &Output, own: &[&str]) -> Result<()> {
    let Some(targets) = &package.gpu_targets else {
        return Ok(());
    };
    let requested: BTreeSet<String> = targets.iter().map(ToString::to_string).collect();
    let patterns = &package.checks.device_code;
    let mut named = BTreeSet::new();
    for (pattern, glob) in patterns.iter().zip(globs(patterns)?) {
        let matches: Vec<_> = output
            .manifest
            .entries
            .keys()
            .filter(|name| glob.is_match(name))
            .collect();
        ensure!(
            !matches.is_empty(),
            diagnostic!("`{pattern}` was not installed").hint("correct `[check] device_code`")
        );
        named.extend(matches.into_iter().map(String::as_str));
    }
    let mut holders = 0;
    for name in if patterns.is_empty() {
        own.to_vec()
    } else {
        Vec::from_iter(named)
    } {
        let found = offload::targets(&files::map(&output.tree.join(name))?)
            .with_context(|| name.to_owned())?;
        if found.is_empty() && patterns.is_empty() {
            continue;
        }
        holders += 1;
        if found != requested {
            let missing = listed(requested.difference(&found));
            let unwanted = listed(found.difference(&requested));
            bail!(
                diagnostic!("{name} does not hold code for exactly the requested GPU targets")
                    .detail(format!("requested: {targets}"))
                    .detail(format!("  missing: {missing}"))
                    .detail(format!(" unwanted: {unwanted}"))
                    .hint(
                        "the project ignores GPU_TARGETS, \
                         or the compiler dropped a target that it does not know"
                    )
            );
        }
    }
    ensure!(
        holders > 0,
        diagnostic!("no installed file holds code for {targets}")
            .hint("if the package has no device code, remove its `[gpu]` table")
    );
    Ok(())
}
