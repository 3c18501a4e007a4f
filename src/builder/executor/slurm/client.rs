//! Slurm's commands. sacct is not among them, since many clusters keep no accounts.

use super::{jobs::BatchJob, options::SbatchOption, resources::NodeSize};
use crate::{
    diagnostic::{self, Diagnose, event},
    host::{Machine, child},
};
use anyhow::{Context, Result};
use std::{
    cell::Cell,
    collections::BTreeMap,
    ffi::OsString,
    os::unix::{
        ffi::{OsStrExt, OsStringExt},
        process::CommandExt,
    },
    path::{Path, PathBuf},
};

/// Defaults from a user's shell that would hide jobs, or keep rocbuild from following them.
const UNSET: &str = "SBATCH_ARRAY_INX SBATCH_CLUSTERS SBATCH_ERROR SBATCH_WAIT SINFO_PARTITION \
    SQUEUE_ACCOUNT SQUEUE_LICENSES SQUEUE_NAMES SQUEUE_PARTITION SQUEUE_QOS \
    SCANCEL_ACCOUNT SCANCEL_INTERACTIVE SCANCEL_NAME SCANCEL_PARTITION SCANCEL_QOS SCANCEL_STATE \
    SCANCEL_USER SCANCEL_WCKEY";

const MEMORY_VARIABLES: [&str; 3] = [
    "SBATCH_MEM_PER_NODE",
    "SBATCH_MEM_PER_CPU",
    "SBATCH_MEM_PER_GPU",
];

const FINAL_STATES: &str =
    "BOOT_FAIL CANCELLED COMPLETED DEADLINE FAILED NODE_FAIL OUT_OF_MEMORY PREEMPTED TIMEOUT";

pub type JobId = u32;

/// The user's jobs. Slurm forgets each some minutes after it has ended.
pub type Queue = BTreeMap<JobId, Status>;

pub struct Status {
    pub name: String,
    pub state: String,
    /// Why the job is pending.
    pub reason: String,
}

impl Status {
    pub fn has_ended(&self) -> bool {
        FINAL_STATES.split(' ').any(|state| state == self.state)
    }

    pub fn is_pending(&self) -> bool {
        self.state == "PENDING"
    }

    /// Whether the job may still build something.
    pub fn is_alive(&self) -> bool {
        !self.has_ended() && self.state != "COMPLETING" && self.reason != "DependencyNeverSatisfied"
    }
}

pub struct Client<'a> {
    sbatch: PathBuf,
    squeue: PathBuf,
    scancel: PathBuf,
    sinfo: PathBuf,
    /// The partitions that the user chose, separated by commas.
    partitions: Option<String>,
    options: &'a [SbatchOption],
    /// Whether the user's options or variables set the memory, or the site forbids that.
    leaves_memory: Cell<bool>,
}

impl<'a> Client<'a> {
    pub fn find(machine: &Machine, options: &'a [SbatchOption]) -> Result<Self> {
        let find = |name| {
            machine.program(name).or_diagnose(|| {
                diagnostic!("--slurm needs {name}, which is not on PATH")
                    .hint("run this on a login node, or leave out --slurm to build here")
            })
        };
        let (sbatch, squeue, scancel) = (find("sbatch")?, find("squeue")?, find("scancel")?);
        let chosen = options.iter().rev().find_map(SbatchOption::partitions);
        let chosen = chosen.or_else(|| machine.variable("SBATCH_PARTITION")?.to_str());
        let partitions = chosen.map(String::from);
        let has_memory_variable = MEMORY_VARIABLES
            .iter()
            .any(|name| machine.variable(name).is_some());
        Ok(Self {
            leaves_memory: Cell::new(
                has_memory_variable || options.iter().any(SbatchOption::sets_memory),
            ),
            sbatch,
            squeue,
            scancel,
            sinfo: find("sinfo")?,
            partitions,
            options,
        })
    }

    /// The kinds of node in the partitions that the jobs go to.
    pub fn node_sizes(&self) -> Result<Vec<NodeSize>> {
        let args = ["--all", "--exact", "--noheader", "--format=%c|%m|%P"];
        let is_chosen = |name: &str| match &self.partitions {
            Some(chosen) => chosen.split(',').any(|it| it == name.trim_end_matches('*')),
            None => name.ends_with('*'),
        };
        let parse = |line: &str| {
            let mut fields = line.splitn(3, '|');
            let cpus = fields.next()?.parse().ok().filter(|cpus| *cpus > 0)?;
            let mebibytes: u64 = fields.next()?.parse().ok()?;
            is_chosen(fields.next()?).then_some(NodeSize {
                cpus,
                memory: mebibytes << 20,
            })
        };
        let answer = child::output("sinfo", &command(&self.sinfo, args).stdin_null())?;
        Ok(answer.lines().filter_map(parse).collect())
    }

    pub fn asks_for_memory(&self) -> bool {
        !self.leaves_memory.get()
    }

    pub fn submit(&self, job: &BatchJob, after: &[JobId]) -> Result<JobId> {
        let error = match self.sbatch(job, after) {
            Err(error)
                if self.asks_for_memory() && error.to_string().to_lowercase().contains("mem") =>
            {
                error
            }
            outcome => return outcome,
        };
        // Some sites hand out memory by the node or the CPU, and reject any request for it.
        self.leaves_memory.set(true);
        let Ok(id) = self.sbatch(job, after) else {
            self.leaves_memory.set(false);
            return Err(error);
        };
        event::warn(format!(
            "jobs get the site's own amount of memory, since {}",
            diagnostic::brief(&error)
        ));
        Ok(id)
    }

    fn sbatch(&self, job: &BatchJob, after: &[JobId]) -> Result<JobId> {
        let mut args = vec![
            "--parsable".into(),
            "--nodes=1".into(),
            "--ntasks=1".into(),
            format!("--cpus-per-task={}", job.resources.cpus),
            format!("--job-name={}", job.name),
        ];
        if self.asks_for_memory() {
            // To sbatch, zero is all that the node has.
            args.push(format!(
                "--mem={}M",
                job.resources.memory.unwrap_or(0).div_ceil(1 << 20)
            ));
        }
        if !after.is_empty() {
            let ids: String = after.iter().map(|id| format!(":{id}")).collect();
            args.extend([
                format!("--dependency=afterok{ids}"),
                "--kill-on-invalid-dep=yes".into(),
            ]);
        }
        // The user's options come last, so that an option without its value cannot swallow ours.
        let args = args
            .into_iter()
            .map(OsString::from)
            .chain([output_option(&job.log)]);
        let args = args.chain(self.options.iter().map(|option| (&option.0).into()));
        let sbatch = command(&self.sbatch, args).stdin_bytes(job.script.clone());
        let answer = child::output("sbatch", &sbatch)?;
        // A site's wrapper may print more, and a federation adds `;CLUSTER`.
        let id = answer
            .lines()
            .rev()
            .find_map(|line| line.split(';').next()?.trim().parse().ok());
        id.with_context(|| format!("sbatch gave no job id: {}", answer.trim()))
    }

    pub fn queue(&self) -> Result<Queue> {
        // By user, since asking for a job that Slurm has forgotten is an error.
        let user = format!("--user={}", rustix::process::getuid().as_raw());
        let args = [
            &user,
            "--all",
            "--states=all",
            "--noheader",
            "--format=%i|%T|%j|%r",
        ];
        let parse = |line: &str| {
            let mut fields = line.splitn(4, '|').map(String::from);
            let (id, state) = (fields.next()?.parse().ok()?, fields.next()?);
            Some((
                id,
                Status {
                    state,
                    name: fields.next()?,
                    reason: fields.next()?,
                },
            ))
        };
        let answer = child::output("squeue", &command(&self.squeue, args).stdin_null())?;
        Ok(answer.lines().filter_map(parse).collect())
    }

    /// `ids` are in build order. Dependents are cancelled first, so that none starts meanwhile.
    pub fn cancel(&self, ids: &[JobId]) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        let ids: Vec<_> = ids.iter().rev().map(JobId::to_string).collect();
        let args = ["--quiet"]
            .into_iter()
            .chain(ids.iter().map(String::as_str));
        let outcome = child::output("scancel", &command(&self.scancel, args).stdin_null());
        outcome.or_diagnose(|| {
            diagnostic!("cannot cancel the jobs").hint(format!("run `scancel {}`", ids.join(" ")))
        })?;
        Ok(())
    }
}

/// In a process group of its own, so that Ctrl-C cannot stop sbatch before it names its job.
fn command<A: Into<OsString>>(
    program: &Path,
    args: impl IntoIterator<Item = A>,
) -> duct::Expression {
    let command = child::interactive(program, args).before_spawn(|command| {
        command.process_group(0);
        Ok(())
    });
    UNSET
        .split_whitespace()
        .fold(command, |command, name| command.env_remove(name))
}

/// sbatch takes a pattern, in which `%` is special unless there is a backslash.
fn output_option(log: &Path) -> OsString {
    let path = log.as_os_str().as_bytes();
    let special = if path.contains(&b'\\') { b'\\' } else { b'%' };
    let escaped = path
        .iter()
        .flat_map(|byte| std::iter::repeat_n(*byte, 1 + usize::from(*byte == special)));
    OsString::from_vec(b"--output=".iter().copied().chain(escaped).collect())
}
