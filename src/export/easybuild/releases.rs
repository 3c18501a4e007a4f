//! The ROCm releases that an easyconfig states once, each in a variable.

use super::python::{self, Parameters, Value, Variable};
use crate::{
    export::{export_plan::ExportPlan, text::Text, versions::ReleaseCode},
    plan::NodeId,
    recipe::Version,
};

struct Release<'a> {
    number: &'a Version,
    version: Variable,
    series: Variable,
}

/// The release that a package is built on, and the one that its source is from if that is another.
pub struct Releases<'a>(Vec<Release<'a>>);

impl<'a> Releases<'a> {
    pub fn of(export: &'a ExportPlan, id: NodeId) -> Self {
        let source = export.release_of(id);
        let built_on = export.own_release.as_ref().or(source);
        let built_on_release = built_on.map(|number| Release {
            number,
            version: python::ROCM_VERSION,
            series: python::ROCM_SERIES,
        });
        let source_release = source.filter(|_| source != built_on).map(|number| Release {
            number,
            version: python::SOURCE_VERSION,
            series: python::SOURCE_SERIES,
        });
        Self(built_on_release.into_iter().chain(source_release).collect())
    }

    /// What stands for this release in a string, if the easyconfig has a variable for it.
    pub fn code(&self, number: &Version) -> Option<ReleaseCode<'static>> {
        let release = self.0.iter().find(|it| it.number == number)?;
        Some(ReleaseCode {
            version: release.version.mark,
            series: release.series.mark,
        })
    }

    /// A module's version or suffix, with the variables in it.
    pub fn put_in_name(&self, name: &str) -> String {
        let with = |text: Text, it: &Release| text.versioned(it.number.as_str(), it.version.mark);
        let text = self.0.iter().fold(Text::literal(name), with);
        text.joined(str::to_owned)
    }

    /// Defines the variables that the rest of the easyconfig uses.
    pub fn definitions(&self, rest: &str) -> Parameters {
        let mut parameters = Parameters::default();
        for release in &self.0 {
            let (version, series) = (release.version.name, release.series.name);
            if rest.contains(version) || rest.contains(series) {
                parameters.set(version, release.number.as_str());
            }
            if rest.contains(series) {
                let code = format!("'.'.join({version}.split('.')[:2])");
                parameters.set(series, Value::Code(code));
            }
        }
        parameters
    }
}
