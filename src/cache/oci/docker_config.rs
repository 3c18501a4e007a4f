//! The login that `docker login` or `podman login` has stored for a registry.

use crate::{
    diagnostic::{Diagnose, Kind},
    host::Machine,
};
use anyhow::{Result, bail};
use docker_credential::{CredentialRetrievalError as Failure, DockerCredential};
use std::path::{Path, PathBuf};

pub struct Login {
    pub user: String,
    pub password: String,
    pub file: PathBuf,
}

/// The files that may hold logins.
pub enum LoginFiles {
    /// By `REGISTRY_AUTH_FILE`, which Podman knows and Docker does not.
    Named(PathBuf),
    /// In the order in which they count.
    Usual(Vec<PathBuf>),
}

impl LoginFiles {
    pub fn of(machine: &Machine) -> Self {
        let below = |variable, path| Some(Path::new(machine.variable(variable)?).join(path));
        if let Some(file) = machine.variable("REGISTRY_AUTH_FILE") {
            return Self::Named(file.into());
        }
        let files = [
            below("DOCKER_CONFIG", "config.json").or(below("HOME", ".docker/config.json")),
            below("XDG_RUNTIME_DIR", "containers/auth.json"),
            below("XDG_CONFIG_HOME", "containers/auth.json")
                .or(below("HOME", ".config/containers/auth.json")),
        ];
        Self::Usual(files.into_iter().flatten().collect())
    }

    pub fn how_to_log_in(&self, registry: &str) -> String {
        match self {
            Self::Named(file) => format!(
                "run `podman login {registry}`: REGISTRY_AUTH_FILE names {}, so Docker's logins are not read",
                file.display()
            ),
            Self::Usual(_) => {
                format!("run `docker login {registry}`, or `podman login {registry}`")
            }
        }
    }

    /// This runs the credential helper that a file names.
    pub fn find(&self, registry: &str, repository: &str) -> Result<Option<Login>> {
        let files = match self {
            Self::Named(file) => std::slice::from_ref(file),
            Self::Usual(files) => files,
        };
        for file in files.iter().filter(|file| file.exists()) {
            let login = read(file, registry, repository).or_diagnose(|| {
                diagnostic!(
                    "cannot get the login for {registry} from {}",
                    file.display()
                )
                .kind(Kind::InvalidFile)
            })?;
            if login.is_some() {
                return Ok(login);
            }
        }
        Ok(None)
    }
}

/// The name under which `config` would have the login. Podman may store one for a namespace, as
/// `HOST/team`, and the narrowest counts.
fn server_name(config: &serde_json::Value, registry: &str, repository: &str) -> String {
    let whole = format!("{registry}/{repository}");
    let stored = std::iter::successors(Some(whole.as_str()), |it| Some(it.rsplit_once('/')?.0))
        .find(|name| config["auths"].get(name).is_some());
    let dockers_name = match registry {
        "docker.io" => "https://index.docker.io/v1/",
        other => other,
    };
    stored.unwrap_or(dockers_name).into()
}

fn read(file: &Path, registry: &str, repository: &str) -> Result<Option<Login>> {
    let text = fs_err::read_to_string(file)?;
    let json = text.trim_start_matches('\u{feff}');
    if json.trim().is_empty() {
        return Ok(None);
    }
    let server = server_name(&serde_json::from_str(json)?, registry, repository);
    match docker_credential::get_credential_from_reader(json.as_bytes(), &server) {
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
