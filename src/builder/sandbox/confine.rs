//! The supervisor, which no process of a sandbox outlives, and Landlock, which stands in for
//! bubblewrap where namespaces are refused.
//!
//! bubblewrap runs under the supervisor too. If bubblewrap is killed as it starts, its child waits
//! for it for ever, and only an ancestor can find that child.

use super::view::Sandbox;
use crate::{
    host::{child, processes},
    root::Isolation,
};
use anyhow::{Context, Result};
use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, Ruleset, RulesetAttr,
    RulesetCreatedAttr, Scope, path_beneath_rules,
};
use rustix::process::{self, Pid, Signal, WaitOptions};
use signal_hook::{consts::signal::*, iterator::Signals};
use std::{ffi::OsString, path::PathBuf, process::Command};

/// What programs need of the host to start at all. The host's headers are left out.
const HOST_BASICS: &str = "/bin /lib /lib64 /usr/bin /usr/lib /usr/lib64 /usr/libexec /usr/share \
    /etc/alternatives /etc/group /etc/ld.so.cache /etc/nsswitch.conf /etc/os-release /etc/passwd \
    /proc /sys/devices/system/cpu /dev/random /dev/urandom /dev/zero";
const HOST_DEVICES: [&str; 5] = [
    "/dev/null",
    "/dev/full",
    "/dev/shm",
    "/dev/tty",
    "/dev/ptmx",
];

/// Before this version, Landlock refuses to move a file to another folder.
const OLDEST_LANDLOCK: ABI = ABI::V2;

pub struct Confinement {
    /// Whether to allow only the paths in `read` and `write`, and no connection.
    pub landlock: bool,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// Whether to keep the terminal.
    pub interactive: bool,
    pub chdir: PathBuf,
    pub command: Vec<OsString>,
}

/// Runs `command` under the supervisor, which is rocbuild itself.
pub fn supervised(
    options: Vec<OsString>,
    command: impl IntoIterator<Item = OsString>,
) -> duct::Expression {
    let args = ["confine".into()]
        .into_iter()
        .chain(options)
        .chain(["--".into()]);
    // This path leads to the running binary even if an upgrade has replaced its file.
    child::interactive("/proc/self/exe", args.chain(command))
}

/// The supervisor's options for a sandbox that has no bubblewrap.
pub fn options(sandbox: &Sandbox, folder: &std::path::Path) -> Vec<OsString> {
    let setup = sandbox.setup;
    let mut args = vec!["--chdir".into(), folder.into()];
    args.extend((setup.isolation == Isolation::Landlock).then(|| "--landlock".into()));
    args.extend(["--read".into(), setup.layout.toolchain.clone().into()]);
    for mount in &sandbox.mounts {
        let option = if mount.writable { "--write" } else { "--read" };
        args.extend([option.into(), mount.real.clone().into()]);
    }
    args
}

fn ruleset() -> Result<Ruleset> {
    let strict = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    Ok(strict
        .handle_access(AccessFs::from_all(OLDEST_LANDLOCK))?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::Truncate)?
        .handle_access(AccessNet::ConnectTcp | AccessNet::ConnectSendUdp)?
        .scope(Scope::AbstractUnixSocket | Scope::Signal)?)
}

/// What this kernel's version of Landlock lets a build do.
pub fn landlock_gaps() -> Vec<&'static str> {
    let strict = || Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let abilities = [
        (
            "empty your files",
            strict().handle_access(AccessFs::Truncate).is_ok(),
        ),
        (
            "connect by TCP",
            strict().handle_access(AccessNet::ConnectTcp).is_ok(),
        ),
        (
            "send by UDP",
            strict().handle_access(AccessNet::ConnectSendUdp).is_ok(),
        ),
        (
            "signal your processes",
            strict().scope(Scope::Signal).is_ok(),
        ),
        (
            "use abstract sockets",
            strict().scope(Scope::AbstractUnixSocket).is_ok(),
        ),
        ("use sockets that have a path", false),
    ];
    let open = abilities.into_iter().filter(|(_, is_closed)| !is_closed);
    open.map(|(ability, _)| ability).collect()
}

pub fn has_landlock() -> bool {
    ruleset().is_ok_and(|ruleset| ruleset.create().is_ok())
}

impl Confinement {
    /// Runs the command, ends all that it left running, and returns its status as a shell would.
    pub fn run(self) -> Result<u8> {
        let mut signals = Signals::new([SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
        process::set_child_subreaper(Some(process::getpid()))?;
        process::set_parent_process_death_signal(Some(Signal::TERM))?;
        if !self.interactive {
            process::setsid()?;
        }
        if self.landlock {
            self.restrict().context("cannot set up Landlock")?;
        }
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]).current_dir(&self.chdir);
        let child = Pid::from_child(&command.spawn().context("cannot start the command")?);
        let status = loop {
            match process::wait(WaitOptions::NOHANG)? {
                Some((pid, status)) if pid == child => {
                    break status
                        .exit_status()
                        .or(status.terminating_signal().map(|n| 128 + n));
                }
                Some(_) => {}
                None if signals
                    .wait()
                    .any(|signal| [SIGHUP, SIGTERM].contains(&signal)) =>
                {
                    break None;
                }
                None => {}
            }
        };
        end_descendants();
        Ok(status.unwrap_or(128 + SIGTERM) as u8)
    }

    fn restrict(&self) -> Result<()> {
        let (read, all) = (AccessFs::from_read(ABI::V3), AccessFs::from_all(ABI::V3));
        let devices = HOST_DEVICES
            .into_iter()
            .chain(["/proc/self/fd/1", "/proc/self/fd/2"]);
        // A build may open its log again as /dev/stderr; a pipe needs no rule and takes none.
        let devices = devices.filter(|path| std::fs::canonicalize(path).is_ok());
        ruleset()?
            .create()?
            .add_rules(path_beneath_rules(HOST_BASICS.split_whitespace(), read))?
            .add_rules(path_beneath_rules(&self.read, read))?
            .add_rules(path_beneath_rules(devices, all))?
            .add_rules(path_beneath_rules(&self.write, all))?
            .restrict_self()?;
        Ok(())
    }
}

/// The orphans of each generation become this process's children in turn.
fn end_descendants() {
    while let children = processes::children(std::process::id())
        && !children.is_empty()
    {
        for pid in children
            .into_iter()
            .filter_map(|id| Pid::from_raw(id as i32))
        {
            let _ = process::kill_process(pid, Signal::KILL);
            let _ = process::waitpid(Some(pid), WaitOptions::empty());
        }
    }
}
