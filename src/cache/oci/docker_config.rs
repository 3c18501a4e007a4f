//! The login that `docker login` or `podman login` has stored for a registry.

use crate::host::Machine;
use anyhow::{Context, Result, bail};
use docker_credential::{CredentialRetrievalError as Failure, DockerCredential};
use std::path::{Path, PathBuf};

pub struct Login {
    pub user: String,
    pub password: String,
    pub file: PathBuf,
}

/// The files that may hold logins, in the order in which they count.
pub fn files(machine: &Machine) -> Vec<PathBuf> {
    let below = |variable, path| Some(Path::new(machine.variable(variable)?).join(path));
    if let Some(file) = machine.variable("REGISTRY_AUTH_FILE") {
        return vec![file.into()];
    }
    let files = [
        below("DOCKER_CONFIG", "config.json").or(below("HOME", ".docker/config.json")),
        below("XDG_RUNTIME_DIR", "containers/auth.json"),
        below("HOME", ".config/containers/auth.json"),
    ];
    files.into_iter().flatten().collect()
}

/// This runs the credential helper that a file names.
pub fn find(files: &[PathBuf], registry: &str) -> Result<Option<Login>> {
    for file in files.iter().filter(|file| file.exists()) {
        let login = read(file, registry).with_context(|| {
            format!(
                "cannot get the login for {registry} from {}",
                file.display()
            )
        })?;
        if login.is_some() {
            return Ok(login);
        }
    }
    Ok(None)
}

fn read(file: &Path, registry: &str) -> Result<Option<Login>> {
    let text = fs_err::read_to_string(file)?;
    let json = text.trim_start_matches('\u{feff}').as_bytes();
    match docker_credential::get_credential_from_reader(json, registry) {
        Ok(DockerCredential::UsernamePassword(user, password)) => Ok(Some(Login {
            user,
            password,
            file: file.into(),
        })),
        Ok(DockerCredential::IdentityToken(_)) => bail!(
            diagnostic!("identity tokens are not supported")
                .hint("log in with a password or an access token")
        ),
        Err(Failure::NoCredentialConfigured) => Ok(None),
        Err(Failure::HelperFailure { stdout, .. }) if stdout.contains("credentials not found") => {
            Ok(None)
        }
        // What a helper prints may hold a password.
        Err(Failure::HelperFailure { helper, .. }) => bail!("{helper} failed"),
        Err(other) => bail!(other),
    }
}
