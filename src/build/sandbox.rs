//! The bubblewrap sandbox: no network, no home, and nothing of the host's that is not asked for.

use super::{Builder, layout::Layout, variables::Variables};
use crate::{
    child,
    host::{Machine, memory, rocm},
    plan::Package,
    toolchain::{self, Toolchain},
};
use anyhow::{Context, Result};
use std::{
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
};

const ISOLATION: &str = "--unshare-user --unshare-pid --unshare-net --unshare-ipc --unshare-uts \
    --unshare-cgroup-try --uid 1000 --gid 1000 --hostname rocbuild --die-with-parent";

/// What upstream's builds probe for, with the same content everywhere.
pub const ETC: [(&str, &str); 4] = [
    ("os-release", "ID=rocbuild\nID_LIKE=rocbuild\nNAME=rocbuild\nVERSION_ID=1\n"),
    ("passwd", "builder:x:1000:1000::/tmp:/bin/sh\n"),
    ("group", "builder:x:1000:\n"),
    ("hosts", "127.0.0.1 localhost rocbuild\n"),
];

/// What all the sandboxes of one run share.
pub struct Site<'a> {
    pub toolchain: &'a Toolchain,
    pub layout: Layout,
    pub bwrap: PathBuf,
    pub another_date: bool,
    pub from_scratch: bool,
    pub memory: Option<memory::Limit>,
    /// The toolchain's real folder, if it is the pinned one.
    pinned_folder: Option<PathBuf>,
    /// Parts of other ROCms that the host's `/usr` would bring in.
    hidden: Vec<PathBuf>,
}

impl<'a> Site<'a> {
    /// Installs the toolchain if need be, and makes sure that a sandbox can be made.
    pub fn prepare(builder: &Builder<'a>) -> Result<Self> {
        let (machine, layout) = (builder.machine, Layout::fixed(builder.toolchain.kind()));
        let (pinned_folder, hidden) = match builder.toolchain {
            Toolchain::Pinned(pinned) => (
                Some(toolchain::install(pinned, &layout.toolchain, machine, &builder.fetcher)?),
                Vec::new(),
            ),
            Toolchain::Host => {
                (None, rocm::strays(builder.catalog, builder.rocm.map(|rocm| &*rocm.path))?)
            }
        };
        let bwrap = find_bwrap(machine, pinned_folder.as_deref())?;
        probe(&bwrap)?;
        Ok(Self {
            toolchain: builder.toolchain,
            layout,
            bwrap,
            another_date: builder.another_date,
            from_scratch: builder.from_scratch,
            memory: memory::limit(machine),
            pinned_folder,
            hidden,
        })
    }
}

/// The host's comes first: where AppArmor limits namespaces, it is the one that may have leave.
pub fn find_bwrap(machine: &Machine, pinned_folder: Option<&Path>) -> Result<PathBuf> {
    let found = machine.program("bwrap").or(pinned_folder.map(|folder| folder.join("bin/bwrap")));
    found.context("bubblewrap is not installed\nhint: install the `bubblewrap` package, or use the pinned toolchain, which has it")
}

pub fn probe(bwrap: &Path) -> Result<()> {
    let args =
        ISOLATION.split_whitespace().chain("--ro-bind / / --proc /proc --dev /dev".split(' '));
    let args = args.map(OsStr::new).chain([bwrap.as_os_str(), "--version".as_ref()]);
    child::output("bwrap", &child::command(bwrap, args)).map(drop).context(
        "this host refuses the user namespaces that the sandbox needs\n\
         hint: on Ubuntu, set the sysctl kernel.apparmor_restrict_unprivileged_userns=0; elsewhere, raise user.max_user_namespaces\n\
         hint: in Docker, pass --security-opt with each of seccomp=unconfined, apparmor=unconfined and systempaths=unconfined",
    )
}

pub struct Sandbox<'a> {
    site: &'a Site<'a>,
    args: Vec<OsString>,
}

impl<'a> Sandbox<'a> {
    /// A sandbox with the toolchain, a private `/tmp`, and the files of `ETC` from `etc`.
    pub fn new(site: &'a Site, package: &Package, etc: &Path, tmp: &Path) -> Self {
        let args = ISOLATION.split_whitespace().chain(["--proc", "/proc", "--dev", "/dev"]);
        let mut sandbox = Self { site, args: args.map(OsString::from).collect() };
        sandbox.add("--bind", tmp, "/tmp");
        for (name, _) in ETC {
            sandbox.add("--ro-bind", etc.join(name), Path::new("/etc").join(name));
        }
        match (site.toolchain, &site.pinned_folder) {
            (Toolchain::Pinned(pinned), Some(folder)) => {
                sandbox.add("--ro-bind", folder, &site.layout.toolchain);
                for (link, target) in &pinned.sandbox.links {
                    sandbox.add("--symlink", site.layout.render(target, package), link);
                }
            }
            _ => sandbox.add_host_toolchain(),
        }
        sandbox
    }

    fn add_host_toolchain(&mut self) {
        for path in
            ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache"]
        {
            match std::fs::read_link(path) {
                Ok(target) => self.add("--symlink", target, path),
                Err(_) => self.add("--ro-bind-try", path, path),
            }
        }
        let hidden = &self.site.hidden;
        for path in
            hidden.iter().filter(|path| !hidden.iter().any(|o| o != *path && path.starts_with(o)))
        {
            if path.is_dir() {
                self.args.extend(["--tmpfs".into(), path.into()]);
            } else {
                self.add("--ro-bind", "/dev/null", path);
            }
        }
    }

    fn add(&mut self, option: &str, first: impl AsRef<OsStr>, second: impl AsRef<OsStr>) {
        self.args.extend([option.into(), first.as_ref().into(), second.as_ref().into()]);
    }

    pub fn show(&mut self, real: &Path, seen_at: &Path) {
        self.add("--ro-bind", real, seen_at);
    }

    pub fn share(&mut self, real: &Path, seen_at: &Path) {
        self.add("--bind", real, seen_at);
    }

    pub fn show_external(&mut self, prefix: &Path) -> Result<()> {
        let in_host_usr = self.site.pinned_folder.is_none() && prefix.starts_with("/usr");
        anyhow::ensure!(
            in_host_usr || !Path::new("/usr").starts_with(prefix),
            "an external in {} would hide the pinned toolchain\nhint: use `--toolchain host`",
            prefix.display()
        );
        if !in_host_usr {
            self.show(prefix, prefix);
        }
        Ok(())
    }

    pub fn set(&mut self, variables: &Variables) {
        for (name, value) in variables {
            self.add("--setenv", name, value);
        }
    }

    /// A command that has no terminal, and whose processes all end with it.
    pub fn command(&self, folder: &Path, command: &[String]) -> duct::Expression {
        // A shell as process 1 reaps orphans, and lets their CPU time and memory reach `wait4`.
        let wrapper =
            ["--new-session", "--as-pid-1", "/bin/sh", "-c", r#"umask 022; "$@"; exit $?"#, "sh"];
        let args = self
            .args_in(folder)
            .chain(wrapper.map(OsString::from))
            .chain(command.iter().map(OsString::from));
        child::command(&self.site.bwrap, args).full_env(NO_VARIABLES).unchecked()
    }

    /// The same with the user's terminal. An empty command is a shell.
    pub fn interactive(&self, folder: &Path, command: &[String]) -> duct::Expression {
        let start =
            r#"umask 022; test $# = 0 && set -- "$(command -v bash || echo sh)"; exec "$@""#;
        let wrapper = ["/bin/sh", "-c", start, "sh"].map(OsString::from);
        let args = self.args_in(folder).chain(wrapper).chain(command.iter().map(OsString::from));
        child::interactive(&self.site.bwrap, args).full_env(NO_VARIABLES).unchecked()
    }

    fn args_in(&self, folder: &Path) -> impl Iterator<Item = OsString> {
        self.args.iter().cloned().chain(["--chdir".into(), folder.into()])
    }
}

const NO_VARIABLES: [(&str, &str); 0] = [];
