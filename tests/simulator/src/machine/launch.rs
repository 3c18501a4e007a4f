//! Starts a command in a sandbox that has the simulated GPUs and no network.

use super::{
    KFD, Settings,
    control::{Control, MOUNT},
    sysfs,
};
use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use std::{
    env,
    ffi::OsString,
    fs::{self, File},
    io,
    os::{fd::AsRawFd, unix::process::ExitStatusExt},
    path::{self, Path, PathBuf},
    process::{Child, Command},
    sync::atomic::Ordering::SeqCst,
    thread,
    time::{Duration, Instant},
};

pub const LAUNCH_FAILED: u8 = 125;
const LIBRARY: &str = "libgpusim.so";
const POLL: Duration = Duration::from_millis(20);
/// A process that died with a kernel running never describes it, so the wait for that is bounded.
const TIME_TO_REPORT: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, ValueEnum)]
enum Host {
    Amd,
    Intel,
}

/// Runs a command on simulated AMD GPUs, with no network.
#[derive(Parser)]
#[command(name = "gpusim", args_override_self = true)]
#[command(
    after_help = "Exits with the command's status, or with 120 for a hang and 121 for a fault."
)]
pub struct Launch {
    #[command(flatten)]
    settings: Settings,
    /// The size of /dev/shm [default: half of the memory]
    #[arg(long, value_name = "MIB", value_parser = clap::value_parser!(u32).range(1..))]
    shm_mib: Option<u32>,
    /// The maker of the CPU, as RCCL sees it [default: the real one]
    #[arg(long)]
    host: Option<Host>,
    /// The folder that the command sees as /, in which LIBLLVM is too
    #[arg(long, default_value = "/", value_name = "FOLDER")]
    root: PathBuf,
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

impl Launch {
    /// Returns the exit status.
    pub fn run(mut self) -> Result<u8> {
        self.settings.llvm = path::absolute(&self.settings.llvm)?;
        let llvm = self.root.join(self.settings.llvm.strip_prefix("/")?);
        ensure!(
            llvm.symlink_metadata().is_ok(),
            "--llvm: there is no {}",
            llvm.display()
        );

        let folder = tempfile::Builder::new().prefix("gpusim.").tempdir()?;
        let control = Control::create(folder.path(), &self.settings)?;
        let child = self.sandbox(folder.path())?.spawn();
        supervise(
            child.context("cannot run bwrap, of the package bubblewrap")?,
            &control,
        )
    }

    fn sandbox(&self, folder: &Path) -> Result<Command> {
        let gpus = self.settings.all_gpus();
        let sys = folder.join("sys");
        sysfs::write(&sys, &gpus)?;
        // A copy, so that a new build does not change a machine that is running.
        let library = env::current_exe()?.with_file_name(LIBRARY);
        fs::copy(&library, folder.join(LIBRARY))
            .with_context(|| format!("cannot read {}", library.display()))?;

        let mut bwrap = Command::new("bwrap");
        bwrap.args(["--unshare-net", "--unshare-pid", "--die-with-parent"]);
        bwrap.arg("--bind").arg(&self.root).arg("/");
        bwrap.args(["--proc", "/proc", "--dev", "/dev"]);
        bwrap.arg("--ro-bind").arg(sys).arg("/sys");
        bwrap.args(["--ro-bind", "/sys/devices/system", "/sys/devices/system"]);
        bwrap.arg("--bind").arg(folder).arg(MOUNT);
        if let Some(mib) = self.shm_mib {
            bwrap.args(["--size", &(u64::from(mib) << 20).to_string()]);
        }
        bwrap.args(["--perms", "1777", "--tmpfs", "/dev/shm"]);

        // The device is a file in the sandbox's tmpfs, so the GPUs' memory never goes to a disk.
        bwrap.args(["--file", &inheritable_empty_file()?.to_string(), KFD]);
        for index in 0..gpus.len() {
            let node = format!("/dev/dri/renderD{}", sysfs::render_minor(index));
            bwrap.args(["--symlink", KFD, &node]);
        }
        if let Some(host) = self.host {
            fs::write(folder.join("cpu.xml"), host.topology())?;
            bwrap.args(["--setenv", "NCCL_TOPO_FILE", &format!("{MOUNT}/cpu.xml")]);
        }
        let mut preload = OsString::from(format!("{MOUNT}/{LIBRARY} "));
        preload.push(env::var_os("LD_PRELOAD").unwrap_or_default());
        bwrap.args(["--setenv", "LD_PRELOAD"]).arg(preload);
        bwrap.arg("--").args(&self.command);
        Ok(bwrap)
    }
}

impl Host {
    /// RCCL asks the `cpuid` instruction only for what its topology file leaves out.
    fn topology(self) -> String {
        let cpu = match self {
            Self::Amd => r#"vendor="AuthenticAMD" familyid="143" modelid="49""#,
            Self::Intel => r#"vendor="GenuineIntel" familyid="6" modelid="85""#,
        };
        format!("<system version=\"2\">\n<cpu numaid=\"0\" {cpu}/>\n</system>\n")
    }
}

fn inheritable_empty_file() -> Result<i32> {
    let file = File::open("/dev/null")?;
    // SAFETY: the descriptor is open. Unlike the original, its duplicate survives `exec`.
    let duplicate = unsafe { libc::dup(file.as_raw_fd()) };
    ensure!(duplicate >= 0, io::Error::last_os_error());
    Ok(duplicate)
}

fn supervise(mut sandbox: Child, control: &Control) -> Result<u8> {
    let mut failed_at = None;
    let status = loop {
        thread::sleep(POLL);
        if let Some(status) = sandbox.try_wait()? {
            break status;
        }
        if control.failure().is_some() {
            let waited = failed_at.get_or_insert_with(Instant::now).elapsed();
            if control.running_kernels().load(SeqCst) == 0 || waited > TIME_TO_REPORT {
                // Every process in the sandbox ends with it.
                sandbox.kill()?;
            }
        }
    };
    eprint!("{}", control.read_report()?);
    let own_status = status.code().or(status.signal().map(|signal| 128 + signal));
    Ok(match control.failure() {
        Some(failure) => failure as u8,
        None => own_status.context("the sandbox has no exit status")? as u8,
    })
}
