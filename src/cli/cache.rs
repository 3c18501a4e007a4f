use super::{Session, options::Packages, output};
use crate::{
    cache::{backend::Backend, keys, push::Pusher},
    event,
    store::Store,
};
use anyhow::{Result, bail, ensure};
use serde_json::json;
use std::path::{Path, PathBuf};

#[derive(clap::Subcommand)]
pub enum Args {
    /// Make a signing key, as NAME.key and NAME.pub, and print the public one
    Keygen {
        /// The files' name; ROCBUILD_KEY_PASSWORD, if set, encrypts the secret one
        #[arg(default_value = "rocbuild")]
        name: PathBuf,
    },
    /// Sign built packages and their dependencies, and put them in the --cache
    Push {
        #[command(flatten)]
        packages: Packages,
        /// The secret key
        #[arg(long, value_name = "FILE")]
        key: PathBuf,
        /// Sign entries that another key has signed, in its place
        #[arg(long)]
        resign: bool,
    },
}

pub fn run(session: &Session, args: Args) -> Result<()> {
    match args {
        Args::Keygen { name } => {
            let ([secret_file, public_file], public) = keys::generate(&name, &session.machine)?;
            let [secret_file, public_file] =
                [secret_file, public_file].map(|path| path.display().to_string());
            event::status(format!(
                "wrote {secret_file}, to keep secret, and {public_file}, for --trust"
            ));
            let data = json!({ "secret_file": secret_file, "public_file": public_file, "public_key": public });
            output::either(session, &data, format!("{public}\n"))
        }
        Args::Push {
            packages,
            key,
            resign,
        } => push(session, &packages, &key, resign),
    }
}

fn push(session: &Session, packages: &Packages, key: &Path, resign: bool) -> Result<()> {
    let [location] = &session.options.cache[..] else {
        bail!("push needs exactly one --cache")
    };
    let (backend, secret) = (
        Backend::new(location, &session.machine)?,
        keys::read_secret(key, &session.machine)?,
    );
    ensure!(
        backend.is_local() || !session.options.offline,
        "--offline forbids pushing to {}",
        backend.label
    );
    let pusher = Pusher {
        backend: &backend,
        secret: &secret,
        resign,
        store: Store {
            root: session.root()?,
        },
    };
    let outcome = session.work_on(&packages.request(), |plan| pusher.push(plan))?;
    event::status(format!(
        "pushed {}; {} were there already",
        outcome.pushed.len(),
        outcome.present.len()
    ));
    output::either(session, &outcome, "")?;
    ensure!(
        outcome.conflicts.is_empty(),
        "reproducibility failure: the cache has other bytes for {}\nhint: in an empty --root, `rocbuild reproduce` with this --cache and --trust shows what varies",
        outcome.conflicts.join(", ")
    );
    Ok(())
}
