//! The fields of a `package` form.

use super::{
    build_systems,
    definition::Definition,
    imports::Imports,
    names::{self, CHANNEL, Input, ROCM_VERSION, package_name},
    origins::snapshot,
    scheme::{Code, form, marked, sentence, string},
};
use anyhow::Result;
use regex::Regex;
use std::sync::LazyLock;

#[derive(PartialEq)]
pub struct Field(&'static str, Code);

impl Field {
    pub fn is_default(&self) -> bool {
        self.1 == form!["list"]
    }

    pub fn code(&self) -> Code {
        form![
            self.0,
            if self.is_default() {
                "'()".into()
            } else {
                self.1.clone()
            }
        ]
    }
}

/// The fields that a variant must state. A variant's `source` sees only the fields that the variant
/// states, so the version may have to be stated too.
pub fn changed<'a>(own: &'a [Field], inherited: &[Field]) -> Vec<&'a Field> {
    let differs = |field: &Field| !inherited.contains(field);
    let uses_version = |field: &Field| {
        ["version", "(version", "#$version"]
            .iter()
            .any(|word| field.1.uses(word))
    };
    let names_version = own
        .iter()
        .any(|field| differs(field) && uses_version(field));
    own.iter()
        .filter(|field| differs(field) || (field.0 == "version" && names_version))
        .collect()
}

fn texinfo(text: &str) -> String {
    text.replace('@', "@@")
        .replace('{', "@{")
        .replace('}', "@}")
}

impl Definition<'_> {
    pub fn fields(&self, imports: &mut Imports) -> Result<Vec<Field>> {
        let export = self.export;
        let package = self.package();
        let recipe = export.recipe(self.id);
        let system = build_systems::name(package.steps.system);
        imports.build_systems.insert(system);
        let version =
            match export.is_part_of_rocm(self.id) && self.release == Some(&package.version) {
                true => ROCM_VERSION.into(),
                false => string(package.version.as_str()),
            };
        let version = match snapshot(export, self.id) {
            Some(_) => form!["git-version", version, "revision", "commit"],
            None => version,
        };
        let mut fields = vec![
            Field("name", string(package_name(export, self.id))),
            Field("version", version),
            Field("source", self.source_field()),
            Field("build-system", Code::Atom(format!("{system}-build-system"))),
            Field("arguments", self.arguments()?),
        ];
        for input in self.named.borrow().iter() {
            imports.add(input);
        }
        let all = self.inputs()?;
        for (name, inputs) in [
            ("native-inputs", all.native),
            ("inputs", all.plain),
            ("propagated-inputs", all.propagated),
        ] {
            for input in &inputs {
                imports.add(input);
            }
            fields.push(Field(
                name,
                form!["list"].with(inputs.iter().map(Input::code)),
            ));
        }
        let targets = package.gpu_targets.as_ref().map(|targets| {
            if export.leaves_targets {
                return "`((amd-gpu-targets . ,%default-amd-gpu-targets))".into();
            }
            let targets = form![].with(targets.iter().map(|target| string(target.to_string())));
            marked("'", form![form!["amd-gpu-targets", ".", targets]])
        });
        // Guix wants two spaces after a sentence.
        static SENTENCES: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"([.!?]) ([A-Z])").expect("valid"));
        let description = texinfo(&SENTENCES.replace_all(&export.description(self.id), "$1  $2"));
        // On Guix's own ROCm, a package is supported wherever its inputs are.
        if !export.only && export.needs_rocm[self.id] {
            let systems = marked("'", form![string("x86_64-linux")]);
            fields.push(Field("supported-systems", systems));
        }
        let licenses = match (
            names::licenses(recipe)?,
            &recipe.packaging.license_breakdown,
        ) {
            (Code::List(mut items), Some(breakdown)) if items[0] == "list".into() => {
                items.insert(1, Code::Comment(breakdown.trim().into()));
                Code::List(items)
            }
            (licenses, _) => licenses,
        };
        fields.extend([
            Field("properties", targets.unwrap_or(form!["list"])),
            Field(
                "home-page",
                recipe.package.homepage.as_ref().map_or("#f".into(), string),
            ),
            Field("synopsis", string(texinfo(export.summary(self.id)))),
            Field("description", Code::Prose(description)),
            Field("license", licenses),
        ]);
        Ok(fields)
    }

    fn source_field(&self) -> Code {
        let Some(first) = self.archives.first() else {
            return "#f".into();
        };
        let origin = self.origins.get(first);
        let patches = &self.package().patches;
        if patches.is_empty() || !self.patches_origin() {
            return origin;
        }
        let mut list = form!["search-patches"];
        for patch in patches {
            let path = string(format!("{CHANNEL}/{}", self.patch_path(patch)));
            list = list.with(patch.why.as_deref().map(sentence)).with([path]);
        }
        let origin = if matches!(origin, Code::Atom(_)) {
            form!["origin", form!["inherit", origin]]
        } else {
            origin
        };
        origin.with([form!["patches", list]])
    }
}
