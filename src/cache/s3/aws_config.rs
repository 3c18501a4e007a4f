//! The region, endpoint and keys for S3, from the variables and files that AWS's own tools read.

use crate::{diagnostic::event, host::Machine};
use anyhow::{Result, ensure};
use rusty_s3::Credentials;
use std::{collections::BTreeMap, path::PathBuf};

/// Keys of a profile that gets its credentials in a way that only AWS's tools know.
const INDIRECT: [&str; 5] = [
    "credential_process",
    "role_arn",
    "sso_session",
    "sso_start_url",
    "login_session",
];

pub struct AwsConfig {
    pub region: String,
    pub endpoint: Option<String>,
    pub credentials: Option<Credentials>,
}

impl AwsConfig {
    /// Variables win over the profile.
    pub fn read(machine: &Machine) -> Result<Self> {
        let variable = |name: &str| {
            machine
                .variable(name)
                .map(|value| value.to_string_lossy().into_owned())
        };
        let name = variable("AWS_PROFILE");
        let profile = read_profile(machine, name.as_deref().unwrap_or("default"))?;
        let key = |name: &str| profile.get(name).filter(|value| !value.is_empty()).cloned();
        let mut credentials = credentials_from(variable);
        if credentials.is_none() {
            if let Some(name) = &name {
                ensure!(
                    !profile.is_empty(),
                    diagnostic!("there is no AWS profile `{name}`").hint("correct AWS_PROFILE")
                );
            }
            credentials = credentials_from(|name| key(&name.to_lowercase()));
        }
        if credentials.is_none()
            && let Some(way) = INDIRECT.iter().find(|way| profile.contains_key(**way))
        {
            event::warn(
                diagnostic!(
                    "the AWS profile's `{way}` is not supported, so requests are not signed"
                )
                .hint("run `eval \"$(aws configure export-credentials --format env)\"` first"),
            );
        }
        let region = variable("AWS_REGION")
            .or(variable("AWS_DEFAULT_REGION"))
            .or(key("region"));
        Ok(Self {
            region: region.unwrap_or("us-east-1".into()),
            endpoint: variable("AWS_ENDPOINT_URL_S3")
                .or(variable("AWS_ENDPOINT_URL"))
                .or(key("endpoint_url")),
            credentials,
        })
    }
}

fn credentials_from(get: impl Fn(&str) -> Option<String>) -> Option<Credentials> {
    let (key, secret) = (get("AWS_ACCESS_KEY_ID")?, get("AWS_SECRET_ACCESS_KEY")?);
    Some(match get("AWS_SESSION_TOKEN") {
        Some(token) => Credentials::new_with_token(key, secret, token),
        None => Credentials::new(key, secret),
    })
}

/// The profile's keys in the configuration file, and over them those in the credentials file.
fn read_profile(machine: &Machine, name: &str) -> Result<BTreeMap<String, String>> {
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
