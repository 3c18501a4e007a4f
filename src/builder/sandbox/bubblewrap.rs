//! A sandbox of namespaces: no network, no home, and nothing of the host's that is not asked for.

use super::{confine, view::Sandbox};
use crate::{files, host::child, root::Isolation, toolchain::Toolchain};
use anyhow::Result;
use fs_err as fs;
use std::{
    ffi::{OsStr, OsString},
    path::Path,
};

const ISOLATION: &str = "--unshare-user --unshare-pid --unshare-ipc --unshare-uts \
    --unshare-cgroup-try --uid 1000 --gid 1000 --hostname rocbuild --die-with-parent";

const HOST_TOOLCHAIN: [&str; 5] = ["/usr", "/bin", "/sbin", "/lib", "/lib64"];
const HOST_ETC: [&str; 2] = ["/etc/alternatives", "/etc/ld.so.cache"];

/// What upstream's builds probe for, with the same content everywhere.
const ETC: [(&str, &str); 4] = [
    (
        "os-release",
        "ID=rocbuild\nID_LIKE=rocbuild\nNAME=rocbuild\nVERSION_ID=1\n",
    ),
    ("passwd", "builder:x:1000:1000::/tmp:/bin/sh\n"),
    ("group", "builder:x:1000:\n"),
    ("hosts", "127.0.0.1 localhost rocbuild\n"),
];

/// By what bubblewrap says, the least that must be allowed.
const REMEDIES: [(&str, &str); 3] = [
    (
        "mount proc",
        "in Docker, pass --security-opt systempaths=unconfined",
    ),
    (
        "uid map|RTM_NEWADDR",
        "AppArmor is the likely cause: give bwrap a profile that allows `userns`, \
         or else set the sysctl kernel.apparmor_restrict_unprivileged_userns=0",
    ),
    (
        "No space left|nesting depth",
        "raise the sysctl user.max_user_namespaces",
    ),
];

/// Makes the namespaces and mounts that a build would have.
pub fn probe(bwrap: &Path, isolation: Isolation) -> Result<()> {
    let mut args = Args::new(isolation);
    args.add_host_toolchain(&[]);
    args.0.extend(["/bin/sh", "-c", ":"].map(OsString::from));
    args.0.insert(0, bwrap.into());
    let command = confine::supervised(Vec::new(), args.0).stdin_null();
    let Err(error) = child::output("bwrap", &command) else {
        return Ok(());
    };
    let said = error.to_string();
    // The sandbox was made, and only the host's shell lies outside it.
    if said.contains("execvp") {
        return Ok(());
    }
    let refusal = diagnostic!("this host refuses the user namespaces that the sandbox needs");
    let known = REMEDIES
        .iter()
        .find(|(signs, _)| signs.split('|').any(|sign| said.contains(sign)));
    let refusal = match known {
        Some((_, remedy)) => refusal.hint(*remedy),
        None => refusal
            .hint(
                "on Ubuntu, set the sysctl kernel.apparmor_restrict_unprivileged_userns=0; \
                 elsewhere, raise user.max_user_namespaces",
            )
            .hint(
                "in Docker, pass --security-opt with each of seccomp=unconfined, \
                 apparmor=unconfined and systempaths=unconfined",
            ),
    };
    Err(refusal.caused_by(error))
}

/// Fills the folder `etc`, and shows it as the sandbox's. Each mount costs time, so it is one.
pub fn add_etc(sandbox: &mut Sandbox, etc: &Path) -> Result<()> {
    fs::create_dir_all(etc)?;
    ETC.iter()
        .try_for_each(|(name, text)| fs::write(etc.join(name), text))?;
    sandbox.show(etc, Path::new("/etc"));
    if sandbox.setup.pinned_folder.is_none() {
        for path in HOST_ETC
            .map(Path::new)
            .into_iter()
            .filter(|path| path.exists())
        {
            let mount_point = etc.join(files::name_of(path));
            if path.is_dir() {
                fs::create_dir_all(mount_point)?
            } else {
                fs::write(mount_point, "")?
            }
            sandbox.show(path, path);
        }
    }
    Ok(())
}

/// bubblewrap's arguments, up to the command.
pub fn args(sandbox: &Sandbox, folder: &Path, is_interactive: bool) -> Vec<OsString> {
    let setup = sandbox.setup;
    let mut args = Args::new(setup.isolation);
    match (setup.toolchain, &setup.pinned_folder) {
        (Toolchain::Pinned(pinned), Some(real)) => {
            args.add("--ro-bind", real, &setup.layout.toolchain);
            for (link, target) in &pinned.sandbox.links {
                args.add(
                    "--symlink",
                    setup.layout.render(target, sandbox.package),
                    link,
                );
            }
        }
        _ => args.add_host_toolchain(&setup.hidden),
    }
    for mount in &sandbox.mounts {
        args.add(
            if mount.writable {
                "--bind"
            } else {
                "--ro-bind"
            },
            &mount.real,
            &mount.seen_at,
        );
    }
    sandbox
        .variables
        .iter()
        .for_each(|(name, value)| args.add("--setenv", name, value));
    args.0.extend(["--chdir".into(), folder.into()]);
    if !is_interactive {
        // A shell as process 1 reaps orphans, and lets their CPU time and memory reach `wait4`.
        args.0.extend(["--new-session".into(), "--as-pid-1".into()]);
    }
    args.0
}

struct Args(Vec<OsString>);

impl Args {
    fn new(isolation: Isolation) -> Self {
        let network = (isolation == Isolation::Namespaces).then_some("--unshare-net");
        let words = ISOLATION
            .split_whitespace()
            .chain(network)
            .chain(["--proc", "/proc", "--dev", "/dev"]);
        Self(words.map(OsString::from).collect())
    }

    fn add(&mut self, option: &str, first: impl AsRef<OsStr>, second: impl AsRef<OsStr>) {
        self.0
            .extend([option.into(), first.as_ref().into(), second.as_ref().into()]);
    }

    fn add_host_toolchain(&mut self, hidden: &[std::path::PathBuf]) {
        for path in HOST_TOOLCHAIN {
            match std::fs::read_link(path) {
                Ok(target) => self.add("--symlink", target, path),
                Err(_) => self.add("--ro-bind-try", path, path),
            }
        }
        for path in hidden
            .iter()
            .filter(|path| !hidden.iter().any(|o| o != *path && path.starts_with(o)))
        {
            if path.is_dir() {
                self.0.extend(["--tmpfs".into(), path.into()]);
            } else {
                self.add("--ro-bind", "/dev/null", path);
            }
        }
    }
}
