//! Makes the files that, in site-packages, have that environment's frameworks load a pack's
//! libraries. The Python in `hook/` does the loading.

use crate::{
    audit::{
        family,
        frameworks::{Frameworks, WHEEL_PREFIX, WHEEL_SETTINGS, WheelLibrary},
        shared_libraries,
    },
    diagnostic::{event, rocbuild},
    elf::{self, alias, dynamic},
    environment::generation::Generation,
    files,
    recipe::Catalog,
    store::{Output, manifest::Entry},
    text::listed,
};
use anyhow::{Result, bail};
use fs_err as fs;
use serde_json::json;
use std::{collections::BTreeMap, path::Path};

const HOOK: [(&str, &str); 5] = [
    ("__init__.py", include_str!("hook/__init__.py")),
    ("__main__.py", include_str!("hook/__main__.py")),
    ("elf.py", include_str!("hook/elf.py")),
    ("loading.py", include_str!("hook/loading.py")),
    ("search.py", include_str!("hook/search.py")),
];

/// The folder of the Python package that holds the packed files.
const TREE: &str = "tree";

/// What the hook's errors suggest.
pub struct Advice {
    /// For each library of the environment that is left out, its package.
    pub suppliers: BTreeMap<String, String>,
    /// For a soname of HIP, the profile that builds on it.
    pub profiles: BTreeMap<String, String>,
}

/// A library that is to replace the frameworks' own.
struct Replacement<'a> {
    package: &'a str,
    soname: String,
    machine: u16,
    symbol_prefixes: Vec<String>,
}

pub struct PythonPackage<'a> {
    /// The package of the first library that is replaced.
    pub main: &'a str,
    generation: &'a Generation,
    replacements: Vec<Replacement<'a>>,
}

impl<'a> PythonPackage<'a> {
    /// The libraries that recipes describe in `[api]` replace the frameworks' own. If there is
    /// none, all do.
    pub fn new(
        generation: &'a Generation,
        outputs: &[(&'a str, Output)],
        catalog: &Catalog,
    ) -> Result<Self> {
        let (mut described, mut others) = (Vec::new(), Vec::new());
        for (package, output) in outputs {
            let api = catalog.get(package).ok().and_then(|it| it.api.clone());
            for library in shared_libraries(&output.tree)? {
                let data = files::map(&library)?;
                let soname = dynamic::read(&data)?.and_then(|dynamic| dynamic.soname);
                let (Some(soname), Some(machine)) = (soname, elf::machine(&data)) else {
                    continue;
                };
                let (list, symbol_prefixes) = match &api {
                    Some(api) if api.library == family(&soname) => {
                        (&mut described, api.symbol_prefixes.clone())
                    }
                    _ => (&mut others, Vec::new()),
                };
                list.push(Replacement {
                    package,
                    soname,
                    machine,
                    symbol_prefixes,
                });
            }
        }
        let mut replacements = if described.is_empty() {
            others
        } else {
            described
        };
        Frameworks::known().keep_replacing(&mut replacements, |it| family(&it.soname));
        let Some(first) = replacements.first() else {
            bail!(
                diagnostic!(
                    "there is no shared library in {} for a framework to load",
                    listed(generation.packages.keys())
                )
                .hint("name a package that has one with --only")
            );
        };
        Ok(Self {
            main: first.package,
            generation,
            replacements,
        })
    }

    /// The name to import, which is also the wheel's.
    pub fn module(&self) -> String {
        let words = self.main.split(|c: char| !c.is_ascii_alphanumeric());
        let words = Vec::from_iter(words.filter(|word| !word.is_empty()));
        format!("{WHEEL_PREFIX}{}", words.join("_").to_ascii_lowercase())
    }

    /// Writes the package and its `.pth` file into the folder `site`. `tree` has the merged outputs.
    pub fn write(&self, tree: &Path, advice: &Advice, site: &Path) -> Result<()> {
        let module = self.module();
        let package = site.join(&module);
        copy_without_links(tree, &package.join(TREE))?;
        for (name, text) in HOOK {
            fs::write(package.join(name), text)?;
        }
        let template = alias::write(self.replacements[0].machine, "", "")?;
        fs::write(package.join("alias.bin"), template)?;

        let mut install = rocbuild("install").argument(self.main);
        let targets = &self.generation.packages[self.main].gpu_targets;
        if !targets.is_empty() {
            install = install.flag("gpu", targets.join(","));
        }
        let libraries = self.replacements.iter().map(|it| WheelLibrary {
            file: format!("{TREE}/lib/{}", it.soname),
            symbol_prefixes: it.symbol_prefixes.clone(),
        });
        let settings = json!({
            "name": module.replace('_', "-"),
            "libraries": Vec::from_iter(libraries),
            "frameworks": Frameworks::known(),
            "alias_field_bytes": alias::FIELD_BYTES,
            "install": install.to_string(),
            "suppliers": advice.suppliers,
            "profiles": advice.profiles,
        });
        fs::write(package.join(WHEEL_SETTINGS), format!("{settings:#}\n"))?;

        let frameworks = Frameworks::known().each.iter();
        let patterns = json!(Vec::from_iter(frameworks.flat_map(|it| &it.modules)));
        let start = format!("import {module}; {module}.watch(*{patterns})\n");
        Ok(fs::write(site.join(format!("{module}.pth")), start)?)
    }
}

/// For each name in the `lib` folders of these outputs, its package.
pub fn suppliers(outputs: &[(&str, Output)]) -> BTreeMap<String, String> {
    let mut suppliers = BTreeMap::new();
    for (package, output) in outputs {
        for (path, entry) in &output.manifest.entries {
            if let Some(name) = path.strip_prefix("lib/")
                && !name.contains('/')
                && name.contains(".so")
                && *entry != Entry::Folder
            {
                suppliers.insert(name.to_owned(), (*package).to_owned());
            }
        }
    }
    suppliers
}

/// A wheel cannot hold symbolic links. So a library is stored once, under its soname, and its other
/// names become aliases. Any other link becomes a copy.
fn copy_without_links(tree: &Path, copy: &Path) -> Result<()> {
    let tree = fs::canonicalize(tree)?;
    for (name, kind) in files::walk(&tree)? {
        if kind.is_dir() {
            continue;
        }
        let (from, to) = (tree.join(&name), copy.join(&name));
        let real = files::resolve(&from);
        if !real.is_file() || !real.starts_with(&tree) {
            event::note(format!(
                "{} is left out, since it is a link to no file of the pack",
                name.display()
            ));
            continue;
        }
        files::create_parent(&to)?;
        let data = files::map(&real)?;
        let dynamic = dynamic::read(&data).ok().flatten();
        let soname = dynamic.and_then(|dynamic| dynamic.soname).filter(|soname| {
            *soname != files::name_of(&from) && files::resolve(&from.with_file_name(soname)) == real
        });
        match soname.zip(elf::machine(&data)) {
            // Programs know a library by its links, and not by the full name of its file.
            Some(_) if !kind.is_symlink() => {}
            Some((soname, machine)) => {
                let target = format!("$ORIGIN/{soname}");
                fs::write(&to, alias::write(machine, &files::name_of(&to), &target)?)?;
            }
            None => drop(fs::copy(&real, &to)?),
        }
    }
    Ok(())
}
