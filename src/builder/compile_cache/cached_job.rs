//! Takes a job's result from the cache, or runs the job and keeps its result.

use super::{
    cache::{Entry, ResultCache},
    context::JobContext,
    file_digest,
    inputs::Inputs,
    job::Job,
    known_options::IN_BUNDLERS_VARIABLES,
    options::{Options, add, with_variables},
    tally::{self, JobKind},
    watch::{Accesses, WatchedRun},
};
use crate::digest::{Digest, Hasher};
use anyhow::{Context, Result, bail, ensure};
use fs_err as fs;
use std::{
    env,
    os::unix::{ffi::OsStrExt, fs::PermissionsExt},
    path::Path,
};

pub struct CachedJob<'a> {
    context: &'a JobContext<'a>,
    job: &'a Job,
    kind: JobKind,
    /// The job is not cached if it has none.
    command: Option<Digest>,
    /// Of a job of clang. Only watching tells what a pure tool writes.
    options: Option<Options<'a>>,
}

impl<'a> CachedJob<'a> {
    pub fn of_clang(context: &'a JobContext<'a>, job: &'a Job, kind: JobKind) -> Self {
        let keyed = Options::of(job).and_then(|options| {
            let mut program = file_digest::of_program(&job.program, context.queues)?;
            if kind == JobKind::Bundle {
                program = with_variables(program, |name| name.contains(IN_BUNDLERS_VARIABLES));
            }
            Ok((in_this_folder(options.digest(program)?)?, options))
        });
        let keyed = keyed.inspect_err(|reason| tally::note_uncached(context.queues, reason));
        let (command, options) = keyed.ok().unzip();
        Self {
            context,
            job,
            kind,
            command,
            options,
        }
    }

    /// `invocation` covers the tool, its arguments and its variables.
    pub fn of_pure_tool(
        context: &'a JobContext<'a>,
        job: &'a Job,
        invocation: Digest,
    ) -> Result<Self> {
        Ok(Self {
            context,
            job,
            kind: JobKind::PureTool,
            command: Some(in_this_folder(invocation)?),
            options: None,
        })
    }

    pub fn run(&self) -> Result<()> {
        let context = self.context;
        if let Some([stdout, stderr]) = self.command.and_then(|command| self.restore(command)) {
            (context.relay)(&stdout, &stderr)?;
            return self.kind.count(context.queues, true);
        }
        let slot = match self.kind {
            JobKind::Compile => Some(context.compiles.acquire()?),
            JobKind::DeviceLink => Some(context.links.acquire()?),
            JobKind::PureTool | JobKind::Bundle => None,
        };
        let finished = WatchedRun::of(context, self.job)?;
        drop(slot);
        // The job has succeeded, even if it has no key or the cache has no room.
        if let Some(command) = self.command
            && let Err(reason) = self.save(command, &finished)
        {
            tally::note_uncached(context.queues, &reason);
        }
        self.kind.count(context.queues, false)
    }

    /// Writes the job's files, and returns what it has printed, which configure checks read.
    fn restore(&self, command: Digest) -> Option<[Vec<u8>; 2]> {
        for (number, cache) in self.context.caches.iter().enumerate() {
            for list in cache.input_lists(command) {
                if let Ok(printed) = self.restore_by(number, cache, list) {
                    return Some(printed);
                }
            }
        }
        None
    }

    fn restore_by(&self, number: usize, cache: &ResultCache, list: Entry) -> Result<[Vec<u8>; 2]> {
        let inputs = Inputs::decode(&cache.read(list)?)?;
        let result = Entry::result(list.command, inputs.digest(self.context.queues)?);
        let body = cache.read(result)?;
        let parts = split(&body).context("the result is malformed")?;
        let [stdout, stderr, files @ ..] = &parts[..] else {
            bail!("the result is malformed");
        };
        let names = self.names_of_outputs();
        for [position, content] in files.as_chunks().0 {
            let position: usize = str::from_utf8(position)?.parse()?;
            let path = *names.get(position).context("the result is malformed")?;
            // Clang renames a new file over its output, which leaves the old file's other names alone.
            if self.kind != JobKind::PureTool {
                crate::files::remove(path)?;
            }
            fs::write(path, content)?;
        }
        let used = [list, result].map(|entry| entry.to_string());
        tally::note_used(self.context.queues, number, &used)?;
        Ok([stdout.to_vec(), stderr.to_vec()])
    }

    fn save(&self, command: Digest, finished: &WatchedRun) -> Result<()> {
        let accesses = finished.accesses()?;
        let names = self.names_of_outputs();
        let outputs = match self.options {
            Some(_) => Vec::from_iter(0..names.len()),
            None => positions_of_written(&names, &accesses)?,
        };
        // Clang also looks at the files that it writes, and its temporary files are in the command.
        let is_input = |path: &Path| {
            self.options.as_ref().is_none_or(|options| {
                let mut own = options.outputs().chain(options.temporaries());
                !accesses.written.contains(path) && !own.any(|own| own == path)
            })
        };
        let inputs = accesses.inputs(is_input);
        let result = Entry::result(command, inputs.digest(self.context.queues)?);
        finished.ensure_unchanged(&accesses, is_input)?;

        let mut body = Vec::new();
        push(&mut body, &finished.stdout);
        push(&mut body, &finished.stderr);
        for position in outputs {
            push(&mut body, position.to_string().as_bytes());
            push(&mut body, &fs::read(names[position])?);
        }
        let (cache, inputs) = (&self.context.caches[0], inputs.encode()?);
        let list = Entry::input_list(command, Digest::of(&inputs));
        cache.write(result, &body)?;
        cache.write(list, &inputs)?;
        let used = [list, result].map(|entry| entry.to_string());
        tally::note_used(self.context.queues, 0, &used)
    }

    /// A result names its files by their positions in this list, so it can write nowhere else.
    fn names_of_outputs(&self) -> Vec<&Path> {
        match &self.options {
            Some(options) => options.outputs().collect(),
            None => self.job.arguments.iter().map(Path::new).collect(),
        }
    }
}

/// Fails unless all that a pure tool has done is to write plain files that its arguments name.
fn positions_of_written(arguments: &[&Path], accesses: &Accesses) -> Result<Vec<usize>> {
    if let Some(path) = accesses.changed.first() {
        bail!(
            "the tool changes {}, and not by writing it anew",
            path.display()
        );
    }
    let position_of = |path: &Path| {
        let (name, file) = (path.display(), fs::metadata(path)?);
        let is_plain = file.is_file() && file.permissions().mode() & 0o111 == 0;
        ensure!(is_plain, "the tool writes {name}, which is no plain file");
        let position = arguments.iter().position(|argument| *argument == path);
        position.with_context(|| format!("the tool writes {name}, which no argument names"))
    };
    accesses
        .written
        .iter()
        .map(|path| position_of(path))
        .collect()
}

fn in_this_folder(invocation: Digest) -> Result<Digest> {
    let mut hasher = Hasher::default();
    add(&mut hasher, invocation.bytes());
    add(&mut hasher, env::current_dir()?.as_os_str().as_bytes());
    Ok(hasher.finish())
}

/// A result is a row of parts, each after its length: the job's standard output, its standard error,
/// and for each file its position in `names_of_outputs` and its content.
fn push(body: &mut Vec<u8>, part: &[u8]) {
    body.extend((part.len() as u64).to_le_bytes());
    body.extend(part);
}

fn split(mut body: &[u8]) -> Option<Vec<&[u8]>> {
    let mut parts = Vec::new();
    while !body.is_empty() {
        let (length, rest) = body.split_first_chunk()?;
        let part;
        (part, body) = rest.split_at_checked(u64::from_le_bytes(*length).try_into().ok()?)?;
        parts.push(part);
    }
    Some(parts)
}
