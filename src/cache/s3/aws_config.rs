//! The region, endpoint and keys for S3, from the variables and files that AWS's own tools read.
//!
//! Only plain keys are supported. Wherever AWS's tools would get credentials in another way, that is
//! an error, since the requests would otherwise go out unsigned or as another user.

use crate::{diagnostic::Diagnostic, host::Machine};
use anyhow::{Result, bail, ensure};
use rusty_s3::Credentials;
use std::{collections::BTreeMap, path::PathBuf};

/// Keys of a profile that gets its credentials in a way that only AWS's tools know.
const INDIRECT: [&str; 6] = [
    "credential_process",
    "role_arn",
    "web_identity_token_file",
    "sso_session",
    "sso_start_url",
    "login_session",
];

/// AWS's tools prefer this to a profile's keys.
const WEB_IDENTITY: &str = "AWS_WEB_IDENTITY_TOKEN_FILE";

/// AWS's tools use these if there are no keys.
const CONTAINER: [&str; 2] = [
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
];

type Profile = BTreeMap<String, String>;

pub struct AwsConfig {
    pub region: String,
    pub endpoint: Option<String>,
    pub credentials: Option<Credentials>,
}

impl AwsConfig {
    /// Variables win over the profile.
    pub fn read(machine: &Machine) -> Result<Self> {
        let variable = |name: &str| text_of(machine, name);
        let named = named_profile(machine)?;
        let name = named.as_ref().map_or("default", |(_, name)| name);
        let profile = read_profile(machine, name)?;
        let key = |name: &str| profile.get(name).cloned();
        let credentials = match credentials_from(variable, str::to_owned)? {
            Some(credentials) => Some(credentials),
            None => {
                if let Some((variable, _)) = named {
                    ensure!(
                        !profile.is_empty(),
                        diagnostic!("there is no AWS profile `{name}`")
                            .hint(format!("correct {variable}"))
                    );
                }
                credentials_of_profile(machine, name, &profile)?
            }
        };
        let region = variable("AWS_REGION")
            .or(variable("AWS_DEFAULT_REGION"))
            .or(key("region"));
        let endpoint = variable("AWS_ENDPOINT_URL_S3").or(variable("AWS_ENDPOINT_URL"));
        ensure!(
            endpoint.is_some() || key("services").is_none(),
            diagnostic!("`services` in the AWS profile `{name}` is not supported")
                .hint("set AWS_ENDPOINT_URL_S3")
        );
        Ok(Self {
            region: region.unwrap_or("us-east-1".into()),
            endpoint: endpoint.or(key("endpoint_url")),
            credentials,
        })
    }
}

fn text_of(machine: &Machine, variable: &str) -> Option<String> {
    Some(machine.variable(variable)?.to_string_lossy().into_owned())
}

/// The variable that names a profile, and the name.
fn named_profile(machine: &Machine) -> Result<Option<(&'static str, String)>> {
    let [new, old] =
        ["AWS_PROFILE", "AWS_DEFAULT_PROFILE"].map(|it| Some((it, text_of(machine, it)?)));
    if let (Some((_, new)), Some((_, old))) = (&new, &old) {
        // AWS's own tools disagree on which of the two wins.
        ensure!(
            new == old,
            diagnostic!("AWS_PROFILE is `{new}`, but AWS_DEFAULT_PROFILE is `{old}`")
                .hint("unset one")
        );
    }
    Ok(new.or(old))
}

fn credentials_of_profile(
    machine: &Machine,
    name: &str,
    profile: &Profile,
) -> Result<Option<Credentials>> {
    if let Some(way) = INDIRECT.iter().find(|way| profile.contains_key(**way)) {
        bail!(unsupported(&format!("`{way}` in the AWS profile `{name}`")));
    }
    ensure!(
        machine.variable(WEB_IDENTITY).is_none(),
        unsupported(WEB_IDENTITY)
    );
    let credentials = credentials_from(|key| profile.get(key).cloned(), str::to_lowercase)?;
    if credentials.is_none()
        && let Some(way) = CONTAINER.iter().find(|it| machine.variable(it).is_some())
    {
        bail!(unsupported(way));
    }
    Ok(credentials)
}

fn unsupported(way: &str) -> Diagnostic {
    diagnostic!("credentials through {way} are not supported")
        .hint("run `eval \"$(aws configure export-credentials --format env)\"` first")
        .hint("a public bucket needs none, if you give its https:// URL")
}

/// `spell` turns a variable's name into the name that `get` takes.
fn credentials_from(
    get: impl Fn(&str) -> Option<String>,
    spell: fn(&str) -> String,
) -> Result<Option<Credentials>> {
    let [key, secret, token] = [
        "AWS_ACCESS_KEY_ID",
        "AWS_SECRET_ACCESS_KEY",
        "AWS_SESSION_TOKEN",
    ]
    .map(spell);
    Ok(match (get(&key), get(&secret), get(&token)) {
        (Some(key), Some(secret), Some(token)) => {
            Some(Credentials::new_with_token(key, secret, token))
        }
        (Some(key), Some(secret), None) => Some(Credentials::new(key, secret)),
        (None, None, _) => None,
        _ => {
            bail!(diagnostic!("only one of {key} and {secret} is set").hint("set both, or neither"))
        }
    })
}

/// The profile's keys in the configuration file, and over them those in the credentials file.
fn read_profile(machine: &Machine, name: &str) -> Result<Profile> {
    let in_config = format!("profile {name}");
    let mut profile = BTreeMap::new();
    for (variable, usual, sections) in [
        (
            "AWS_CONFIG_FILE",
            ".aws/config",
            [
                in_config.as_str(),
                if name == "default" { name } else { &in_config },
            ],
        ),
        (
            "AWS_SHARED_CREDENTIALS_FILE",
            ".aws/credentials",
            [name, name],
        ),
    ] {
        let at_home = || Some(PathBuf::from(machine.variable("HOME")?).join(usual));
        let path = machine
            .variable(variable)
            .map(PathBuf::from)
            .or_else(at_home);
        if let Some(path) = path.filter(|path| path.exists()) {
            profile.extend(keys_in(&fs_err::read_to_string(path)?, &sections));
        }
    }
    profile.retain(|_, value| !value.is_empty());
    Ok(profile)
}

/// The format is INI, except that what is indented below a key belongs to that key.
fn keys_in(text: &str, sections: &[&str]) -> Vec<(String, String)> {
    let mut keys = Vec::new();
    let mut is_wanted = false;
    let mut key_indent = usize::MAX;
    for line in text.trim_start_matches('\u{feff}').lines() {
        let content = line.trim();
        let indent = line.len() - line.trim_start().len();
        if let Some((name, _)) = content
            .strip_prefix('[')
            .and_then(|rest| rest.split_once(']'))
        {
            is_wanted = sections
                .iter()
                .any(|section| section.split_whitespace().eq(name.split_whitespace()));
            key_indent = usize::MAX;
        } else if is_wanted
            && indent <= key_indent
            && !content.starts_with(['#', ';'])
            && let Some((key, value)) = content.split_once('=')
        {
            key_indent = indent;
            keys.push((key.trim().to_lowercase(), value.trim().to_owned()));
        }
    }
    keys
}
