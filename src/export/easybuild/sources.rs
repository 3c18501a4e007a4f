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
            sources.push(Value::Dict(source));
            checksums.push(checksum_entry(&archive.name, self.checksum(archive)?));
        }
        let mut patches = Vec::new();
        for patch in &self.package().patches {
            let name = self.patch_name(patch);
            let level = Value::Name("1");
            let entry = match self.patch_folder() {
                folder if folder.is_empty() => Value::Tuple(vec![name.as_str().into(), level]),
                folder => Value::Dict(Parameters::of([
                    ("name", name.as_str().into()),
                    ("level", level),
                    ("sourcepath", folder.into()),
                ])),
            };
            let why = patch.why.clone().unwrap_or_default();
            patches.push(Value::Explained(why, entry.into()));
            checksums.push(checksum_entry(&name, Digest::of(patch_files::text(patch))));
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
