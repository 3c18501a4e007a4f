//! Lets a tarball be unpacked anywhere. Libraries work as they are; text files need a script.

use crate::{files, store::Output};
use anyhow::Result;
use std::path::Path;

/// Where a tarball keeps the text files that name the prefix, as they were built.
const TEMPLATES: &str = ".rocbuild-templates";

const RELOCATE: &str = r#"#!/bin/sh
# Makes the scripts and other text files of this tree name the folder that it is in.
set -eu
cd "$(dirname "$0")"
here=$(pwd -P)
case $here in
  *[!A-Za-z0-9/._+@=,~-]*) echo "$0: use a path of letters, digits and / . _ + @ = , ~ -" >&2; exit 1 ;;
esac
cd .rocbuild-templates
find . -type f -exec sh -ec 'for file; do sed "s|PREFIX|$0|g" "$file" > "../$file"; done' "$here" {} +
"#;

/// Adds `relocate.sh` and its templates to `tree`, if any text file names the prefix.
pub fn add_script(outputs: &[(&str, Output)], tree: &Path) -> Result<()> {
    let mut built_for = None;
    for (_, output) in outputs {
        for name in &output.manifest.relocate {
            let content = output.with_relative_interpreter(name)?;
            let template = tree.join(TEMPLATES).join(name);
            files::create_parent(&template)?;
            fs_err::write(template, content)?;
            built_for.get_or_insert(&output.manifest.prefix);
        }
    }
    if let Some(prefix) = built_for {
        let script = tree.join("relocate.sh");
        files::write_atomically(&script, RELOCATE.replace("PREFIX", prefix))?;
        files::set_mode(&script, 0o755)?;
    }
    Ok(())
}
