//! Paths, as rpm's macros.

use super::{Spec, table};
use crate::{
    export::{
        archive::folder,
        stack::Stack,
        text::{Places, Text, after_folder},
    },
    recipe::schema::System,
};
use anyhow::Result;

pub const TARGETS_WITH_COMMAS: &str = "%{gpu_targets_commas}";

impl Spec<'_> {
    /// The prefix of a package that does not go in `/usr`.
    pub(super) fn private_prefix(&self, of: usize) -> Option<String> {
        table(self.stack, of)
            .prefix
            .filter(|_| !self.stack.is_supplied(of))
    }

    pub(super) fn subdir(&self) -> Option<&str> {
        folder(&self.stack.package(self.index).steps.subdir)
    }
}

impl Places for Spec<'_> {
    fn stack(&self) -> &Stack {
        self.stack
    }

    fn prefix(&self, of: usize, rest: &str) -> Result<Text> {
        if let Some(prefix) = self.private_prefix(of) {
            return Ok(Text::path(prefix).and(rest));
        }
        let mut folders = vec![
            ("bin", "%{_bindir}"),
            ("include", "%{_includedir}"),
            ("share", "%{_datadir}"),
            ("lib64", "%{_libdir}"),
        ];
        match self.stack.package(of).steps.system {
            // A script chooses its own folders.
            System::Script if !self.stack.is_supplied(of) => {}
            System::Python => folders.push(("lib/python", "%{python3_sitelib}")),
            _ => folders.push(("lib", "%{_libdir}")),
        }
        let known = folders
            .iter()
            .find_map(|(folder, name)| Some((*name, after_folder(rest, folder)?)));
        let (name, rest) = known.unwrap_or(("%{_prefix}", rest));
        Ok(Text::path(name).and(rest))
    }

    fn source(&self) -> Text {
        Text::path("%{_builddir}/%{buildsubdir}")
    }

    fn build(&self) -> Text {
        let name = match self.stack.package(self.index).steps.system {
            System::Cmake => "%{__cmake_builddir}",
            System::Meson => "%{_vpath_builddir}",
            _ => return self.source().and("/.build"),
        };
        self.source()
            .under(self.subdir())
            .and("/")
            .then(Text::path(name))
    }

    fn targets(&self, commas: bool) -> Text {
        Text::list(if commas {
            TARGETS_WITH_COMMAS
        } else {
            "%{gpu_targets}"
        })
    }
}
