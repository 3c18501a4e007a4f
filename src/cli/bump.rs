use super::{Session, options::Out, output};
use crate::{author::bump::Bump, document::Document, files, recipe::Version};
use anyhow::{Context, Result, ensure};
use serde_json::json;

#[derive(clap::Args)]
pub struct Args {
    /// The recipe; a built-in one is copied to --out first
    #[arg(value_name = "PKG")]
    name: String,
    /// The version to add
    version: Version,
    /// The version to copy [default: the newest before it]
    #[arg(long, value_name = "VERSION")]
    from: Option<Version>,
    /// The new commit of a git source
    #[arg(long)]
    commit: Option<String>,
    #[command(flatten)]
    out: Out,
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    let catalog = session.catalog()?;
    let recipe = catalog.get(&args.name)?;
    let old = match &args.from {
        Some(wanted) => recipe
            .matching(wanted)
            .with_context(|| recipe.no_version(wanted))?,
        None => {
            let before = recipe
                .versions
                .keys()
                .rfind(|version| **version < args.version);
            before
                .or(recipe.versions.keys().next())
                .expect("a recipe has a version")
        }
    };
    let own = recipe
        .document()
        .path
        .as_ref()
        .filter(|_| args.out.is_default());
    let path = own
        .cloned()
        .unwrap_or_else(|| args.out.recipe_path(session, &args.name));
    ensure!(
        own.is_some() || !path.exists(),
        "{} already exists\nhint: to edit it, name its folder with --recipes",
        path.display()
    );

    let _lock = session.root()?.begin_work()?;
    let fetcher = session.fetcher()?;
    let bump = Bump {
        recipe: &recipe,
        old,
        new: &args.version,
        commit: args.commit.as_deref(),
        fetcher: &fetcher,
    };
    let mut text = bump.apply()?;
    let shown = path.display().to_string();
    catalog.read(&args.name, Document::new(shown.clone(), None, &text))?;
    // Saved as it was found, so that a diff shows only the new version.
    let original = own
        .map(fs_err::read_to_string)
        .transpose()?
        .unwrap_or_default();
    if original.contains("\r\n") {
        text = text.replace('\n', "\r\n");
    }
    if original.starts_with('\u{feff}') {
        text.insert(0, '\u{feff}');
    }
    files::write_atomically(&path.canonicalize().unwrap_or(path), text)?;
    output::either(session, &json!({ "path": shown }), format!("{shown}\n"))
}
