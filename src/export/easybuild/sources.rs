//! A component's sources, patches and checksums.

use super::{
    component::{Component, SHELL},
    python::{Parameters, Value, escape},
};
use crate::{
    diagnostic::Diagnose,
    digest::Digest,
    export::{
        archive::{Archive, Supply, folder},
        patch_files,
        places::Places,
        shell::Shell,
    },
};
use anyhow::Result;

fn checksum_entry(name: &str, digest: Digest) -> Value {
    Value::Dict(Parameters::of([(name, digest.to_string().into())]))
}

/// Whether EasyBuild finds by itself that a patch is for `-p1`. It strips folders from the first
/// `+++` name until that is a file, so the name must have no space, and the file must exist.
fn has_plain_level(patch: &[u8]) -> bool {
    let text = String::from_utf8_lossy(patch);
    let lines = Vec::from_iter(text.lines());
    let is_new_name = |line: &&str| line.trim_start().starts_with("+++");
    let Some(at @ 1..) = lines.iter().position(is_new_name) else {
        return false;
    };
    let [old, new, hunk, ..] = lines[at - 1..] else {
        return false;
    };
    let old = old
        .strip_prefix("--- a/")
        .and_then(|it| it.split('\t').next());
    let new = new
        .strip_prefix("+++ b/")
        .and_then(|it| it.split('\t').next());
    old == new
        && new.is_some_and(|name| !name.contains(char::is_whitespace))
        && !hunk.starts_with("@@ -0,0")
}

/// The shortest entry of `patches` that applies a patch in `folder`, with `-p1`.
fn patch_entry(name: &str, folder: String, has_plain_level: bool) -> Value {
    let level = Value::Name("1");
    match (folder.is_empty(), has_plain_level) {
        (true, true) => name.into(),
        (true, false) => Value::Tuple(vec![name.into(), level]),
        (false, true) => Value::Tuple(vec![name.into(), folder.into()]),
        (false, false) => Value::Dict(Parameters::of([
            ("name", name.into()),
            ("level", level),
            ("sourcepath", folder.into()),
        ])),
    }
}

impl Component<'_> {
    fn checksum(&self, archive: &Archive) -> Result<Digest> {
        let commit = archive.source.location.identity();
        if let Some(digest) = archive.sha256 {
            return Ok(digest);
        }
        let table = self.export().easybuild_table(self.id);
        let given = self.checksums.get(&commit).or(table.checksums.get(&commit));
        given.copied().or_diagnose(|| {
            let command = match &archive.supply {
                Supply::Url(url) => format!("curl -fL {} | sha256sum", Shell::Plain.literal(url)),
                Supply::Command(command) => format!("{command} && sha256sum {}", archive.name),
            };
            let location = &archive.source.location;
            diagnostic!("EasyBuild needs the digest of the archive of {location}").hint(format!(
                "pass `--checksum {commit}=SHA256`; `{command}` prints it"
            ))
        })
    }

    pub fn sources(&self) -> Result<Parameters> {
        let mut sources = Vec::new();
        let mut checksums = Vec::new();
        let mut urls = Parameters::default();
        // Several folders of one monorepo make one source.
        let groups = Vec::from_iter(self.archives.chunk_by(|a, b| a.name == b.name));
        for group in &groups {
            let archive = &group[0];
            let mut source = Parameters::default();
            // A single source's URL goes beside the list, as is usual.
            let with_url = if groups.len() == 1 {
                &mut urls
            } else {
                &mut source
            };
            if let Supply::Url(url) = &archive.supply {
                let (folder, _) = url.rsplit_once('/').unwrap_or_default();
                with_url.set(
                    "source_urls",
                    Value::list([self.versioned(folder).joined(escape) + "/"]),
                );
            }
            source.extend(self.source_entry(group));
            sources.push(source.or_only_value());
            checksums.push(checksum_entry(&archive.name, self.checksum(archive)?));
        }
        let mut patches = Vec::new();
        for patch in &self.package().patches {
            let name = self.patch_name(patch);
            let text = patch_files::text(patch);
            let entry = patch_entry(&name, self.patch_folder(), has_plain_level(&text));
            let why = patch.why.clone().unwrap_or_default();
            patches.push(Value::Explained(why, entry.into()));
            checksums.push(checksum_entry(&name, Digest::of(text)));
        }
        let instructions: Vec<_> = self
            .archives
            .iter()
            .filter_map(Archive::instructions)
            .collect();
        let mut parameters = Parameters::default();
        parameters.set("download_instructions", escape(&instructions.join("\n")));
        parameters.extend(urls);
        parameters.set("sources", Value::List(sources));
        parameters.set("patches", Value::List(patches));
        parameters.set("checksums", Value::List(checksums));
        Ok(parameters)
    }

    /// `parts` all come from one file.
    fn source_entry(&self, parts: &[Archive]) -> Parameters {
        let archive = &parts[0];
        let mut source = Parameters::default();
        if let Supply::Url(url) = &archive.supply {
            let (_, file) = url.rsplit_once('/').unwrap_or_default();
            if file != archive.name {
                source.set("download_filename", self.versioned(file).joined(escape));
            }
        }
        source.set("filename", self.versioned(&archive.name).joined(escape));
        if self.unpacked_as().is_none() {
            let name = &self.package().name;
            let mut commands = vec![format!("mkdir -p {name}"), format!("cd {name}")];
            // EasyBuild formats this command once more, to put the file's name at `%s`. A NUL holds
            // that place while every other `%` is doubled.
            let mut file = "\0";
            if parts.len() > 1 {
                commands.push(format!("file={file}"));
                file = "\"$file\"";
            }
            commands.extend(parts.iter().flat_map(|part| part.unpack(SHELL, file)));
            let command = commands.join(" && ").replace('%', "%%").replace('\0', "%s");
            source.set("extract_cmd", command);
        }
        source
    }

    /// Where patches apply, if that is not where EasyBuild would apply them.
    fn patch_folder(&self) -> String {
        if self.in_bundle {
            // A component's patches start from its start_dir.
            return match folder(&self.package().steps.subdir) {
                Some(subdir) => "../".repeat(subdir.split('/').count()),
                None => String::new(),
            };
        }
        match self.top_folder() {
            Some(_) => escape(self.archives[0].from().unwrap_or_default()),
            None => self.source().joined(escape),
        }
    }
}
