//! The real folders behind one package's sandboxes.

use super::{
    sandbox::{Sandbox, setup::SandboxSetup, variables},
    unit::Unit,
};
use crate::{
    digest::key::InputKey,
    files,
    plan::{NodeId, Package},
    root::Area,
    store::{self, Output},
    toolchain::Toolchain,
};
use anyhow::Result;
use fs_err as fs;
use std::{
    collections::BTreeSet,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

pub struct Workspace<'a> {
    pub unit: &'a Unit<'a>,
    pub folder: &'a Path,
    pub source: PathBuf,
    pub compile_cache: PathBuf,
    /// The unit's setup, with the paths that this build sees.
    pub setup: SandboxSetup<'a>,
}

impl<'a> Workspace<'a> {
    pub fn new(unit: &'a Unit<'a>, folder: &'a Path) -> Self {
        let compile_cache = match unit.setup.from_scratch {
            true => folder.join("compile-cache"),
            false => unit
                .store
                .root
                .area(Area::CompileCache)
                .join(&unit.package().name),
        };
        let source = folder.join("source");
        Self {
            unit,
            folder,
            setup: unit.setup.at(folder, &source),
            source,
            compile_cache,
        }
    }

    /// The same build on another copy of the source.
    pub fn with_source(&self, source: PathBuf) -> Self {
        let setup = self.unit.setup.at(self.folder, &source);
        Self {
            source,
            setup,
            compile_cache: self.compile_cache.clone(),
            ..*self
        }
    }

    /// Notes which build the folder is for, in case it is kept.
    pub fn label(&self, key: InputKey) -> Result<()> {
        Ok(fs::write(self.folder.join("key"), key.to_string())?)
    }

    pub fn is_for(&self, key: InputKey) -> bool {
        fs::read_to_string(self.folder.join("key")).is_ok_and(|text| text == key.to_string())
    }

    pub fn destination(&self) -> PathBuf {
        self.folder.join("dest")
    }

    /// Where the package's files are once it has installed them.
    pub fn installed(&self) -> PathBuf {
        let prefix = &self.setup.layout.prefix;
        self.destination()
            .join(prefix.strip_prefix("/").unwrap_or(prefix))
    }

    /// The sandbox that the package is built in, for a build of `jobs` jobs.
    pub fn build_sandbox(&self, jobs: usize) -> Result<Sandbox<'_>> {
        let (unit, layout) = (self.unit, &self.setup.layout);
        let present = unit.plan.present_in_build(unit.id);
        let mut sandbox = self.sandbox("build", &present, None)?;
        fs::create_dir_all(self.installed())?;
        for (real, seen_at) in [
            (self.source.clone(), &layout.source),
            (self.folder.join("build"), &layout.build),
            (self.destination(), &layout.destination),
        ] {
            fs::create_dir_all(&real)?;
            sandbox.share(&real, seen_at);
        }
        sandbox.set(&variables::for_steps(
            &self.setup,
            unit.package(),
            &unit.packages(&present),
            jobs,
        ));
        Ok(sandbox)
    }

    /// A sandbox with the toolchain and the source, and no dependency.
    pub fn source_sandbox(&self) -> Result<Sandbox<'_>> {
        let mut sandbox = self.sandbox("patch", &BTreeSet::new(), None)?;
        sandbox.share(&self.source, &self.setup.layout.source);
        sandbox.set(&variables::common(&self.setup, self.unit.package(), &[]));
        Ok(sandbox)
    }

    /// A sandbox with only `output` and what is installed with it.
    pub fn check_sandbox(&self, output: &Output) -> Result<Sandbox<'_>> {
        let (unit, package) = (self.unit, self.unit.package());
        let others = unit.plan.installed_with(unit.id);
        let mut sandbox = self.sandbox("check", &others, Some(output))?;
        let present: Vec<&Package> = unit
            .packages(&others)
            .into_iter()
            .chain([package])
            .collect();
        let mut variables = variables::common(&self.setup, package, &present);
        let options = package
            .steps
            .env
            .iter()
            .filter(|(name, _)| name.starts_with("OPTION_"));
        variables.extend(
            options.map(|(name, value)| (name.clone(), self.setup.layout.render(value, package))),
        );
        sandbox.set(&variables);
        Ok(sandbox)
    }

    fn sandbox(
        &self,
        purpose: &str,
        others: &BTreeSet<NodeId>,
        own: Option<&Output>,
    ) -> Result<Sandbox<'_>> {
        let unit = self.unit;
        let [etc, tmp, prefix] =
            ["etc", &format!("{purpose}-tmp"), "prefix"].map(|name| self.folder.join(name));
        fs::create_dir_all(&tmp)?;
        let outputs = unit.outputs_of(others)?;
        let outputs = outputs.iter().map(|(name, output)| (*name, output));
        let own = own.map(|output| (unit.package().name.as_str(), output));
        files::remove(&prefix)?;
        let real_prefix = self
            .setup
            .bwrap
            .is_none()
            .then_some(&*self.setup.layout.prefix);
        store::merge(
            &outputs.chain(own).collect::<Vec<_>>(),
            &prefix,
            real_prefix,
        )?;
        if real_prefix.is_some() {
            protect_without_a_mount(&prefix)?;
        }

        let mut sandbox = Sandbox::new(&self.setup, unit.package(), &etc, &tmp)?;
        sandbox.show(&prefix, &self.setup.layout.prefix);
        let externals = unit
            .packages(others)
            .into_iter()
            .filter_map(|package| package.external.as_ref());
        let mut folders: BTreeSet<_> = externals.flat_map(|external| external.folders()).collect();
        if let Toolchain::Host(tools) = self.setup.toolchain {
            folders.extend(&tools.folders);
        }
        for folder in folders {
            sandbox.show_external(folder)?;
        }
        Ok(sandbox)
    }
}

/// Makes a merged prefix read-only, and gives it its own copy of each file. Modes do not stop the
/// superuser, and Landlock does not stop `chmod`, so a hard link would let a build change the store.
fn protect_without_a_mount(prefix: &Path) -> Result<()> {
    let entries = files::walk(prefix)?;
    for (name, _) in entries.iter().filter(|(_, kind)| kind.is_file()) {
        let path = prefix.join(name);
        if fs::metadata(&path)?.nlink() > 1 {
            let copy = tempfile::NamedTempFile::new_in(prefix)?.into_temp_path();
            fs::copy(&path, &copy)?;
            files::set_time_to_epoch(&copy)?;
            fs::rename(copy.keep()?, &path)?;
        }
    }
    for (name, _) in entries.iter().filter(|(_, kind)| kind.is_dir()) {
        files::set_mode(&prefix.join(name), 0o555)?;
    }
    files::set_mode(prefix, 0o555)
}
